// From a graph to something that runs.
//
//   identify   hash the constants that the model has no hash for
//   simplify   drop views and repeats, merge layouts           (backend/passes)
//   fuse       attention, norms, rotary embeddings, activations
//   fold       constant folding: such a result gets a recipe, and is computed only on a cache miss
//   legalize   an engine is chosen for each node, and rewrites it if it must
//   plan       nodes become steps, and each use of a constant a job with a key
//   fill the cache, assert that nothing bypassed it, bind
//
// Cold and warm loads take this one path, and no pass reads a weight. A warm load just finds no job left to do.
#pragma once

#include <memory>

#include "backend/compiler/executable.h"

namespace tare {

struct CompileOptions {
  EnginePicker pick_engine = PickEngine(EngineChoice::kAuto);
  WeightCache* cache = nullptr;                 // null: in memory, for this executable alone. Not needed after Compile
  pthreadpool_t pool = nullptr;                 // null: the calling thread. Must outlive the executable
  std::shared_ptr<Workspace> workspace;         // null: one of its own
  uint64_t max_run_bytes = uint64_t{16} << 30;  // shapes that would need more are refused
  bool profile = false;                         // time each node, at some cost in speed
  Progress progress;
  bool fuse = true;  // false also skips the simplify pass
  bool fold = true;
  // For tests: sees the graph after each pass, and may fail the compile.
  std::function<Status(std::string_view pass, const Graph&)> after_pass;
};

// All that comes before the cache is filled.
Result<Plan> RewriteAndPlan(Graph& graph, const CompileOptions& options);

Result<std::unique_ptr<Executable>> Compile(Graph graph, const CompileOptions& options = {});

}  // namespace tare
