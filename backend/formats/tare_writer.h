#pragma once

#include <map>

#include "backend/formats/tare_file.h"
#include "backend/formats/tare_tables.h"

namespace tare {

// A place in a .tare file that is filled piece by piece, and then serves as a constant's source in the file's graphs.
// Different places may be filled at once. Must not outlive its writer.
class Reservation final : public Source {
 public:
  Reservation(File& file, uint64_t offset) : file_(file), offset_(offset) {}

  Status Append(Bytes piece);
  Result<SharedBytes> Read(uint64_t, uint64_t) const override { return BadArgument("is still being written"); }

 private:
  friend class TareWriter;

  File& file_;
  uint64_t offset_;
  uint64_t written_ = 0;
  DigestStream digest_;
};

// Writes to PATH.partial, which gets its header last and then its name. Unless that happens, it is removed.
class TareWriter {
 public:
  static Result<std::unique_ptr<TareWriter>> Create(const std::string& path,
                                                    FileSystem& file_system = HostFileSystem());
  ~TareWriter();

  std::shared_ptr<Reservation> Reserve(uint64_t size);
  // Copies in the graph's constants, except those in reservations, which must be full.
  Status AddMethod(NamedGraph method);
  Status AddMetadata(const std::string& name, Bytes bytes);

  // Without a sync, a power loss may leave a file that fails its digests.
  enum class Durability { kSynced, kUnsynced };
  Status Finish(Durability durability);

 private:
  TareWriter(const std::string& path, FileSystem& file_system) : path_(path), file_system_(file_system) {}

  Result<StoredConstant> Place(const Constant& constant);
  Result<uint32_t> AddConstant(const Constant& constant);

  std::string path_;
  std::string partial_path_ = path_ + ".partial";
  FileSystem& file_system_;
  std::unique_ptr<File> file_;  // while the partial file is ours
  uint64_t end_ = sizeof(TareFileHeader);
  TareTables tables_;
  std::map<Digest, uint32_t> by_digest_;
};

}  // namespace tare
