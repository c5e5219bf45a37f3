#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "backend/compiler/executable.h"

namespace tare {

enum class EngineChoice {
  kAuto,     // native where it was measured to be faster or XNNPACK cannot run the node as written
  kXnnpack,  // XNNPACK for all but a decoder's operators
  kNative,   // native wherever it has a kernel
};

std::optional<EngineChoice> ParseEngineChoice(std::string_view name);
std::string_view ToString(EngineChoice choice);

class NativeEngine;
EnginePicker PickEngine(EngineChoice choice);
EnginePicker PickEngine(EngineChoice choice, const NativeEngine& native);

struct CompileOptions {
  EnginePicker pick_engine = PickEngine(EngineChoice::kAuto);
  WeightCache* cache = nullptr;                 // null: in memory, for this executable alone. Not needed after Compile
  pthreadpool_t pool = nullptr;                 // null: the calling thread. Must outlive the executable
  std::shared_ptr<Workspace> workspace;         // null: one of its own
  uint64_t max_run_bytes = uint64_t{16} << 30;  // shapes that would need more are refused
  bool profile = false;                         // time each node, at some cost in speed
  Progress progress;
};

// Validates the graph, puts its constants in the cache, releases their sources, asserts both, and binds engines.
Result<std::unique_ptr<Executable>> Compile(Graph graph, const CompileOptions& options = {});

}  // namespace tare
