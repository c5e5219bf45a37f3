// What an ExecuTorch app can ask of Tare's backend. docs/executorch.md is the guide to it.
//
// The backend is one object for the whole process, much like a tare_context. Any calls may overlap, with each other and
// with loads and runs. Only types come from tare.h: the app need not link libtare.

#ifndef TARE_EXECUTORCH_H_
#define TARE_EXECUTORCH_H_

#include <stddef.h>
#include <stdint.h>

#include "tare/tare.h"

#ifdef __cplusplus
extern "C" {
#endif

// Nonzero if Tare is the backend that runs XNNPACK payloads. ExecuTorch keeps the first one registered.
TARE_API int tare_executorch_is_active(void);

// Why this thread's last failed load, run or call of the backend failed; ExecuTorch itself passes on only a code.
// Valid until the thread's next failure, and never NULL.
TARE_API const char* tare_executorch_last_error(void);

// Totals over every payload that this process has loaded. Later versions add fields at the end.
typedef struct tare_executorch_stats {  // NOLINT(readability-identifier-naming)
  uint64_t payloads;
  uint64_t hits;
  uint64_t misses;
  uint64_t mapped_bytes;
  uint64_t heap_bytes;
  uint64_t source_bytes_read;
  uint64_t named_bytes_read;
  uint64_t source_bytes_held;
  char fallback_reason[512];  // of the latest load that did not go as asked; empty if there was none
  char last_error[512];       // of the latest failure on any thread
} tare_executorch_stats;

// `size` is sizeof(*stats).
TARE_API void tare_executorch_get_stats(tare_executorch_stats* stats, size_t size);

// ---- Loading ----

// Sets an option for all later loads. Names and values are tare_set_option's, as in ("cache_max_bytes", "500M"), and
// are copied. Unlike ExecuTorch's set_option, it takes a path of any length and refuses an unknown name.
TARE_API tare_status tare_executorch_set_option(const char* name, const char* value);

// From now on, `progress` is told of each method's load, on the thread that loads it. Returning false fails the load
// with Error::InvalidState. ExecuTorch shows a plain .pte one payload at a time, so its total grows during the load.
// NULL turns it off. Once this returns, the previous callback is no longer running.
TARE_API void tare_executorch_set_progress(tare_progress_callback progress, void* user);

// ---- Upkeep. Loaded models run on undisturbed. ----

// As tare_context_release_memory. Payloads that share working memory are skipped together while one of them runs.
TARE_API tare_status tare_executorch_release_memory(void);

// As tare_cache_describe and its neighbours. A NULL `path` means the cache that is set for the process or, if none is,
// the only one that loaded models use. `info->path` lasts until this thread describes another.
TARE_API tare_status tare_executorch_cache_describe(const char* path, tare_cache_info* info);
TARE_API tare_status tare_executorch_cache_verify(const char* path);
TARE_API tare_status tare_executorch_cache_prune(const char* path, uint64_t max_bytes);
TARE_API tare_status tare_executorch_cache_clear(const char* path);

#ifdef __cplusplus
}
#endif

#endif  // TARE_EXECUTORCH_H_
