#pragma once

#include <map>

#include "backend/formats/partial_file.h"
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

// Writes to a PartialFile, which gets its header last and then its name.
class TareWriter {
 public:
  static Result<std::unique_ptr<TareWriter>> Create(const std::string& path,
                                                    FileSystem& file_system = HostFileSystem());

  const std::string& partial_path() const { return partial_->partial_path(); }

  std::shared_ptr<Reservation> Reserve(uint64_t size);
  // Copies in the graph's constants, except those in reservations, which must be full.
  Status AddMethod(NamedGraph method);
  Status AddMetadata(const std::string& name, Bytes bytes);

  // Without a sync, a power loss may leave a file that fails its digests.
  enum class Durability { kSynced, kUnsynced };
  Status Finish(Durability durability);

 private:
  explicit TareWriter(std::unique_ptr<PartialFile> partial) : partial_(std::move(partial)), file_(partial_->file()) {}

  Result<StoredConstant> Place(const Constant& constant);
  Result<uint32_t> AddConstant(const Constant& constant);

  std::unique_ptr<PartialFile> partial_;
  File& file_;
  uint64_t end_ = sizeof(TareFileHeader);
  TareTables tables_;
  std::map<Digest, uint32_t> by_digest_;
};

}  // namespace tare
