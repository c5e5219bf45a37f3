#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "backend/compiler/compile.h"
#include "kernels/targets.h"
#include "tools/cases/case.h"

namespace tare::tools {

// What one load of a case, and all its runs, came to.
struct Trial {
  std::vector<std::vector<Array>> outputs;  // by run
  CacheStats stats;
};

// Loads a case in some host and makes its runs. An empty `cache_path` means no cache file.
using Host = std::function<Result<Trial>(const Case&, EngineChoice, const std::string& cache_path)>;

// Tare by itself, with source buffers poisoned as they are released.
Host StandaloneHost(pthreadpool_t pool);

struct HarnessOptions {
  std::vector<EngineChoice> engines = {EngineChoice::kXnnpack, EngineChoice::kNative};
  std::string cache_path;                   // shared by all cases; empty to try them with the cache off only
  std::string packed_path;                  // if set, each case is packed to there in turn, and tried only so
  const kernels::Target* target = nullptr;  // null: this CPU
};

struct Tally {
  size_t passed = 0;
  // Each is a folder and the reason. A case is skipped for having operators that the host lacks.
  std::vector<std::string> skips, failures;
  CacheStats stats;  // of the warm loads

  // Fails if a case did, or if none ran.
  Status Outcome() const;
};

// "3 passed, 0 failed, 1 skipped"
std::string ToString(const Tally& tally);

// Tries each case on each engine with the cache off, cold and warm. All three must be within the case's
// tolerance and agree bit for bit, and the warm load must pack nothing and read no named data. A packed model must be
// intact, and agree with its source. `print` gets a line for each case that fails or is skipped.
Tally RunCases(std::span<const std::filesystem::path> folders, const Host& host, const HarnessOptions& options,
               const std::function<void(const std::string&)>& print);

}  // namespace tare::tools
