/* What an ExecuTorch app can ask Tare's backend. Any calls may overlap. */
#ifndef TARE_EXECUTORCH_H_
#define TARE_EXECUTORCH_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Totals over every payload that this process has loaded. Later versions add fields at the end. */
typedef struct tare_executorch_stats { /* NOLINT(readability-identifier-naming) */
  uint64_t payloads;
  uint64_t hits;
  uint64_t misses;
  uint64_t mapped_bytes;
  uint64_t heap_bytes;
  uint64_t source_bytes_read;
  uint64_t named_bytes_read;
  uint64_t source_bytes_held;
  char fallback_reason[512]; /* of the latest load that did not go as asked; empty if there was none */
  char last_error[512];      /* of the latest failed load or run; ExecuTorch itself passes on only a code */
} tare_executorch_stats;

/* Nonzero if Tare is the backend that runs XNNPACK payloads. ExecuTorch keeps the first one registered. */
__attribute__((visibility("default"))) int tare_executorch_is_active(void);

/* `size` is sizeof(*stats). */
__attribute__((visibility("default"))) void tare_executorch_get_stats(tare_executorch_stats* stats, size_t size);

#ifdef __cplusplus
}
#endif

#endif
