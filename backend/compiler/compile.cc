#include "backend/compiler/compile.h"

#include <utility>

#include "backend/base/cpu.h"
#include "backend/compiler/constants.h"
#include "backend/graph/validate.h"
#include "backend/passes/passes.h"

namespace tare {
namespace {

// A result may be an input, a constant, or another result.
void GiveResultsTheirOwnValues(Graph& graph) {
  std::vector<bool> available(graph.values.size());
  std::vector<std::optional<ValueId>> bases(graph.values.size());  // of views
  for (const Node& node : graph.nodes) {
    for (ValueId id : node.outputs) available[id] = true;
    if (AliasesInput(node.op)) bases[node.outputs[0]] = node.inputs[0];
  }
  const auto claim = [&](ValueId& id) {
    if (available[id]) return void(available[id] = false);
    const Value& value = graph.values[id];
    const ValueId copy = graph.AddValue({value.type, value.shape, value.quantization, {}, {}, value.extents});
    const auto number = static_cast<uint32_t>(graph.nodes.size());
    graph.nodes.push_back({.op = Op::kCopy, .inputs = {std::exchange(id, copy)}, .outputs = {copy}, .number = number});
  };
  // States go first, so that they can stay where they are.
  for (State& state : graph.states) {
    const ValueId after = state.after;
    claim(state.after);
    // What it is a view of is the state's memory too, and so cannot be a caller's buffer.
    for (auto base = std::exchange(bases[after], {}); base; base = std::exchange(bases[*base], {}))
      available[*base] = false;
  }
  for (Port& port : graph.outputs) claim(port.value);
}

Status RunPasses(Graph& graph, const CompileOptions& options) {
  const auto finish = [&](std::string_view pass, const Status& status) {
    return status.ok() && options.after_pass ? options.after_pass(pass, graph) : status;
  };
  // XNNPACK has few bf16 kernels, and those cut off where they should round.
  TARE_TRY(finish("widen bf16", WidenArithmetic(graph, DataType::kBf16)));
  if (!HostCpu().has_fp16_kernels) TARE_TRY(finish("widen fp16", WidenArithmetic(graph, DataType::kFp16)));
  if (options.fuse) {
    TARE_TRY(finish("simplify", Simplify(graph)));
    TARE_TRY(finish("fuse", Fuse(graph)));
  }
  if (options.fold) FoldConstants(graph, options.max_run_bytes);
  TARE_TRY(finish("fold", {}));
  TARE_TRY(Legalize(graph, options.pick_engine));
  GiveResultsTheirOwnValues(graph);
  RemoveDeadValues(graph);
  return finish("legalize", {});
}

}  // namespace

Result<Plan> RewriteAndPlan(Graph& graph, const CompileOptions& options) {
  TARE_TRY(Validate(graph));
  RemoveDeadNodes(graph);
  InferExtents(graph);
  TARE_TRY(IdentifyConstants(graph, options.pool, [&] { return RunPasses(graph, options); }));
  return MakePlan(graph, options.pick_engine, /*merge_nodes=*/!options.profile);
}

Result<std::unique_ptr<Executable>> Compile(Graph graph, const CompileOptions& options) {
  return CatchOutOfMemory([&]() -> Result<std::unique_ptr<Executable>> {
    const size_t nodes_read = graph.nodes.size();
    const std::shared_ptr<const PackedFile> packed = std::move(graph.packed);
    TARE_ASSIGN(Plan plan, RewriteAndPlan(graph, options));

    std::optional<WeightCache> in_memory;
    WeightCache& cache = options.cache != nullptr ? *options.cache : in_memory.emplace();
    TARE_ASSIGN(CachedWeights weights,
                CacheConstants(graph.constants, plan.uses, cache, options.pool, options.progress, packed.get()));
    TARE_TRY(AssertEverythingCached(graph, plan.uses, weights));

    return Executable::Bind(std::move(graph), std::move(plan), std::move(weights),
                            {options.workspace, options.pool, options.max_run_bytes, options.profile, nodes_read});
  });
}

}  // namespace tare
