#pragma once

#include <memory>
#include <string>

#include "backend/cache/format.h"

namespace tare::cache {

// When each entry was last used, in a file beside the cache so that a warm load never writes to the cache itself.
// Best effort: losing it only makes eviction fall back on the times in the records.
class UseLog {
 public:
  static std::string PathBeside(const std::string& cache_path) { return cache_path + ".used"; }
  static uint64_t Now();

  UseLog() = default;
  // A log that has to be made gets the owner and mode of `cache`.
  UseLog(FileSystem& file_system, const File& cache, const std::string& cache_path, FileSystem::Mode mode);

  void NoteUse(const RecordHeader& entry);
  uint64_t LastUse(const RecordHeader& entry) const;

 private:
  std::unique_ptr<File> file_;
};

}  // namespace tare::cache
