#include "backend/compiler/compile.h"

#include "backend/compiler/lower.h"
#include "backend/engines/native/engine.h"
#include "backend/engines/xnnpack/engine.h"
#include "backend/graph/validate.h"

namespace tare {
namespace {

constexpr std::array<std::string_view, 3> kEngineNames = {"auto", "xnnpack", "native"};

Result<const Engine*> XnnpackFor([[maybe_unused]] const Graph& graph, [[maybe_unused]] const Node& node) {
#if defined(TARE_LINEAR_ONLY)
  return Unsupported("it needs XNNPACK, which this build leaves out; build Tare without TARE_LINEAR_ONLY");
#else
  TARE_TRY(XnnpackEngine().CanRun(graph, node));
  return &XnnpackEngine();
#endif
}

}  // namespace

std::optional<EngineChoice> ParseEngineChoice(std::string_view name) {
  const auto* found = std::ranges::find(kEngineNames, name);
  if (found == kEngineNames.end()) return std::nullopt;
  return static_cast<EngineChoice>(found - kEngineNames.begin());
}

std::string_view ToString(EngineChoice choice) { return kEngineNames[static_cast<size_t>(choice)]; }

EnginePicker PickEngine(EngineChoice choice) { return PickEngine(choice, NativeEngine::ForHost()); }

EnginePicker PickEngine(EngineChoice choice, const NativeEngine& native) {
  return [choice, &native](const Graph& graph, const Node& node) -> Result<const Engine*> {
    if (FactsOf(node.op).family == Family::kDecoder) {
      TARE_TRY(native.CanRun(graph, node));
      return &native;
    }
    Result<const Engine*> xnnpack = XnnpackFor(graph, node);
    const bool wants_groups = graph.input(node, 0).quantization.group_size != 0;
    const bool prefer_native =
        choice == EngineChoice::kNative || native.kernels().measured_faster || wants_groups || !xnnpack.ok();
    if (choice != EngineChoice::kXnnpack && prefer_native && native.CanRun(graph, node).ok()) return &native;
    return xnnpack;
  };
}

Result<std::unique_ptr<Executable>> Compile(Graph graph, const CompileOptions& options) {
  return CatchOutOfMemory([&]() -> Result<std::unique_ptr<Executable>> {
    TARE_TRY(Validate(graph));
    TARE_TRY(Lower(graph));
    TARE_ASSIGN(Plan plan, MakePlan(graph, options.pick_engine, /*merge_nodes=*/!options.profile));

    std::optional<WeightCache> in_memory;
    WeightCache& cache = options.cache != nullptr ? *options.cache : in_memory.emplace();
    TARE_ASSIGN(Stock stock, StockCache(graph.constants, plan.needs, cache, options.pool, options.progress));
    TARE_TRY(AssertEverythingCached(graph, plan.needs, stock));

    return Executable::Bind(std::move(graph), std::move(plan), std::move(stock),
                            {options.workspace, options.pool, options.max_run_bytes, options.profile});
  });
}

}  // namespace tare
