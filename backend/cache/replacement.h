#pragma once

#include <map>
#include <memory>
#include <string>

#include "backend/cache/format.h"

namespace tare::cache {

// A compacted copy of a cache file, written beside it and then renamed over it.
// Its name is fixed, so a dead process leaves at most one behind, which the next one reuses.
class Replacement {
 public:
  static std::string PathBeside(const std::string& cache_path) { return cache_path + ".compacting"; }

  // Fails if another process is writing one.
  static Result<std::unique_ptr<Replacement>> Begin(FileSystem& file_system, const std::string& cache_path);
  ~Replacement();  // removes the copy unless it was published

  // Leaves the entry out if it is damaged.
  Status Copy(const File& from, const Slot& slot, uint64_t last_use);
  // Indexes and syncs what was copied so far. Entries copied later count as unsynced.
  Status Seal();
  Status Publish();

 private:
  Replacement(FileSystem& file_system, const std::string& cache_path, std::unique_ptr<File> file);

  FileSystem& file_system_;
  std::string cache_path_;
  std::string path_;
  std::unique_ptr<File> file_;
  std::map<Digest, Slot> slots_;
  uint64_t end_ = kHeaderSize;
  uint32_t next_ordinal_ = 0;
  bool published_ = false;
};

}  // namespace tare::cache
