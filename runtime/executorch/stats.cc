#include "runtime/executorch/stats.h"

#include <executorch/runtime/platform/log.h>

#include "backend/base/mutex.h"

namespace tare::executorch_host {
namespace {

struct Totals {
  Mutex mutex;
  tare_executorch_stats stats TARE_GUARDED_BY(mutex) = {};
};

Totals& TheTotals() {
  static Totals& totals = *new Totals;
  return totals;
}

thread_local char last_error[sizeof(tare_executorch_stats::last_error)];

template <size_t size>
void CopyText(std::string_view from, char (&to)[size]) {
  to[from.copy(to, size - 1)] = '\0';
}

}  // namespace

void RecordLoad(const CacheStats& load) {
  Totals& totals = TheTotals();
  const MutexLock guard(totals.mutex);
  tare_executorch_stats& stats = totals.stats;
  ++stats.payloads;
  stats.hits += load.hits;
  stats.misses += load.misses;
  stats.mapped_bytes += load.mapped_bytes;
  stats.heap_bytes += load.heap_bytes;
  stats.source_bytes_read += load.source_bytes_read;
  stats.named_bytes_read += load.named_bytes_read;
  stats.source_bytes_held += load.source_bytes_held;
  if (load.fallback_reason.empty() || load.fallback_reason == stats.fallback_reason) return;
  CopyText(load.fallback_reason, stats.fallback_reason);
  ET_LOG(Info, "Tare: %s", stats.fallback_reason);
}

void RecordFailure(const Status& status) {
  if (status.ok()) return;
  ET_LOG(Error, "Tare: %s", status.message().c_str());
  CopyText(status.message(), last_error);
  Totals& totals = TheTotals();
  const MutexLock guard(totals.mutex);
  CopyText(status.message(), totals.stats.last_error);
}

tare_executorch_stats ProcessStats() {
  Totals& totals = TheTotals();
  const MutexLock guard(totals.mutex);
  return totals.stats;
}

const char* LastErrorOfThisThread() { return last_error; }

}  // namespace tare::executorch_host
