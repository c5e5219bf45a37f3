// What the Python package's library has beside the C API.

#include <stdatomic.h>

#include "tare/tare.h"

int main(int argc, char** argv);

// A tare_progress_callback that cancels once the flag is set. One written in Python would wait for the GIL at each
// step.
TARE_API bool tare_python_keep_going(void* stopped, uint64_t done, uint64_t total) {  // NOLINT(*-identifier-naming)
  (void)done;
  (void)total;
  return !atomic_load_explicit((atomic_bool*)stopped, memory_order_relaxed);
}

// The `tare` command is in this library too, so that a wheel holds the runtime once for both.
TARE_API int tare_python_command(int argc, char** argv) { return main(argc, argv); }  // NOLINT(*-identifier-naming)
