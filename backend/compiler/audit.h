#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backend/base/digest.h"

namespace tare {

struct CacheStats {
  uint64_t hits = 0;
  uint64_t misses = 0;
  uint64_t mapped_bytes = 0;       // of entries that are file pages
  uint64_t heap_bytes = 0;         // of entries that are process memory
  uint64_t source_bytes_read = 0;  // from the model, to hash or to pack
  uint64_t named_bytes_read = 0;   // the part of those that is ExecuTorch's named data
  uint64_t hashed_bytes = 0;       // the part that every load reads, since the model has no digest of it
  uint64_t source_bytes_held = 0;  // when compiling ended
  uint64_t peak_source_bytes = 0;  // in memory at once
  std::string fallback_reason;     // why the cache file asked for did not serve every entry; empty if it did

  // Adds a later load's figures.
  CacheStats& operator+=(const CacheStats& other);
};

// Where each constant of a graph ended up.
struct Audit {
  struct Entry {
    Digest key;
    std::string kind;
    uint64_t bytes = 0;
    bool hit = false;
    bool mapped = false;
    bool in_model = false;  // served by a packed model, and not by the cache
  };

  struct Source {
    std::string name;
    uint64_t bytes = 0;
    uint64_t bytes_read = 0;
    uint64_t bytes_held = 0;
    std::vector<size_t> entries;  // none if the constant is not used, or is a number that an operator now holds
    uint64_t released_after = 0;  // how many entries this load had stored by then
  };

  std::vector<Entry> entries;
  std::vector<Source> constants;
  CacheStats stats;
};

}  // namespace tare
