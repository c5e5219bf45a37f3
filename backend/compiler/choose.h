#pragma once

// Which engine runs each node. The choice is made from fixed tables and never by timing on the device: the engines
// round differently and pack differently, so a choice that varied between launches would change results and miss the
// cache.

#include <functional>
#include <optional>
#include <string_view>

#include "backend/engines/engine.h"

namespace tare {

enum class EngineChoice {
  kAuto,     // native where it was measured or modelled to be faster, or XNNPACK cannot run the node as written
  kXnnpack,  // XNNPACK for all that it has an operator for
  kNative,   // native wherever it has a tuned kernel, measured or not
};

std::optional<EngineChoice> ParseEngineChoice(std::string_view name);
std::string_view ToString(EngineChoice choice);

// Picks the engine for a node, or says why none can run it.
using EnginePicker = std::function<Result<const Engine*>(const Graph&, const Node&)>;

class NativeEngine;
EnginePicker PickEngine(EngineChoice choice);
EnginePicker PickEngine(EngineChoice choice, const NativeEngine& native);

// Lets the engine of each node rewrite it into what that can run. The nodes that result get engines of their own.
Status Legalize(Graph& graph, const EnginePicker& pick_engine);

}  // namespace tare
