// What the stock delegate's get_packed_cache_report() returns. The names and the layout are ExecuTorch's.
#pragma once

#if __has_include(<executorch/backends/xnnpack/runtime/XNNPACKBackend.h>)
#include <executorch/backends/xnnpack/runtime/XNNPACKBackend.h>
#else  // ExecuTorch 1.6.0's wheel leaves that header out

#include <array>
#include <cstdint>
#include <string>
#include <vector>

// NOLINTBEGIN(readability-identifier-naming, performance-enum-size)
namespace executorch::backends::xnnpack {

// Only the values that Tare reports.
enum class PackedCacheState : int32_t { Disabled = 0, FileBacked = 1, HeapFallback = 2 };
enum class PackedCacheFailure : int32_t { None = 0, OpenFailed = 1, GrowFailed = 3 };
enum class PackedCacheHeapReason : int32_t { None = 0, NotOptedIn = 1, NoFileBacking = 4, GrowFailed = 5, Count = 7 };

struct PackedCacheStats {
  PackedCacheState state{};
  PackedCacheFailure failure{};
  int32_t last_errno = 0;
  int64_t file_bytes = 0;
  int64_t heap_bytes = 0;  // not counting a cache that was given no file
  int64_t mapped_bytes = 0;
  PackedCacheHeapReason heap_reason{};
  std::array<int64_t, static_cast<size_t>(PackedCacheHeapReason::Count)> heap_bytes_by_reason{};
};

struct PackedCacheEntry {
  std::string path;
  PackedCacheStats stats;
};

struct PackedCacheReport {
  PackedCacheStats aggregate;
  std::vector<PackedCacheEntry> per_cache;  // in order of path
  int32_t dominant_fallback = -1;           // which of those fell back the most, if any did
};

PackedCacheReport get_packed_cache_report();

}  // namespace executorch::backends::xnnpack
   // NOLINTEND(readability-identifier-naming, performance-enum-size)

#endif
