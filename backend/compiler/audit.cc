#include "backend/compiler/audit.h"

#include <algorithm>

namespace tare {

CacheStats& CacheStats::operator+=(const CacheStats& other) {
  hits += other.hits;
  misses += other.misses;
  mapped_bytes += other.mapped_bytes;
  heap_bytes += other.heap_bytes;
  source_bytes_read += other.source_bytes_read;
  named_bytes_read += other.named_bytes_read;
  hashed_bytes += other.hashed_bytes;
  source_bytes_held += other.source_bytes_held;
  peak_source_bytes = std::max(peak_source_bytes, other.peak_source_bytes);
  if (fallback_reason.empty()) fallback_reason = other.fallback_reason;
  return *this;
}

}  // namespace tare
