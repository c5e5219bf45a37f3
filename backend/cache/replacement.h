#pragma once

#include <map>
#include <memory>
#include <string>

#include "backend/cache/format.h"

namespace tare::cache {

// A compacted copy of a cache file, written beside it and then renamed over it.
//
// No lock is held while it is written, since iOS ends an app that is suspended with one. Instead, each writer
// takes over the copy's one name, and an earlier writer notices that and gives up. So killed processes leave at most
// one copy behind, which the next compaction removes.
class Replacement {
 public:
  static std::string PathBeside(const std::string& cache_path) { return cache_path + ".tare-copy"; }

  // These two, and Publish, require the cache's lock. The copy gets the owner and mode of `cache`.
  static Result<std::unique_ptr<Replacement>> Begin(FileSystem& file_system, const File& cache,
                                                    const std::string& cache_path);
  static Status RemoveEarlier(FileSystem& file_system, const std::string& cache_path);
  ~Replacement();  // removes the copy unless it was published

  bool is_superseded() const { return !file_system_.IsNamed(*file_, path_); }
  uint64_t size() const { return end_; }

  // Leaves the entry out if it is damaged, or if writing it fails.
  Status Copy(const File& from, const Slot& slot, uint64_t last_use);
  // Indexes and syncs what was copied so far. Entries copied later count as unsynced.
  Status Seal();
  // Back to a file of no bytes, which is an empty cache too.
  Status Clear();
  // Requires that it is not superseded.
  Status Publish();

 private:
  Replacement(FileSystem& file_system, const std::string& cache_path)
      : file_system_(file_system), cache_path_(cache_path), path_(PathBeside(cache_path)) {}

  FileSystem& file_system_;
  std::string cache_path_;
  std::string path_;
  std::unique_ptr<File> file_;
  std::map<Digest, Slot> slots_;
  uint64_t end_ = kHeaderSize;
  uint32_t next_ordinal_ = 0;
};

}  // namespace tare::cache
