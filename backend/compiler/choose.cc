#include "backend/compiler/choose.h"

#include "backend/compiler/speedups.h"
#include "backend/engines/native/engine.h"
#include "backend/engines/xnnpack/engine.h"

namespace tare {
namespace {

constexpr std::array<std::string_view, 3> kEngineNames = {"auto", "xnnpack", "native"};

// On shorter rows, the native kernels' cost for each row outweighs what they save.
constexpr int64_t kLeastRowLength = 32;

bool IsFasterOnQuantizedLayer(const kernels::KernelSet& set, const Graph& graph, const Node& node) {
  // XNNPACK would quantize such an input row by row all the same.
  if (graph.input(node, 0).quantization.group_size != 0) return true;
  const Value& weights = graph.input(node, 1);
  const Size elements = ElementCount(graph.output(node).extents);
  const auto channels = static_cast<int64_t>(weights.shape[0]);
  return IsNativeFaster(set.name, *WeightFormatOf(weights.type), weights.quantization.group_size,
                        {elements.least() / channels, elements.most() / channels});
}

// The right side is read where it lies, which pays while it stays in a core's cache. A constant one is packed once.
bool HasSmallRightSide(const Graph& graph, const Node& node) {
  constexpr uint64_t kMostElements = 64 << 10;  // 256 KiB of fp32
  const Value& right = graph.input(node, 1);
  return !right.is_constant() && uint64_t{right.shape.from_end(1)} * right.shape.from_end(2) <= kMostElements;
}

// A transformer's activations, which share a pass over memory with the norm or the quantization that follows. Images
// have short rows, and XNNPACK on both sides.
bool HasLongRows(const Graph& graph, const Node& node) {
  const Value& output = graph.output(node);
  return output.type == DataType::kFp32 && output.extents.size() <= 3 &&
         FromEnd(output.extents, 1).least() >= kLeastRowLength;
}

// Whether a linear layer or a convolution is large enough for the native GEMM, which computes output channels in panels
// of up to 64 and pays for a panel's unused channels too.
bool FillsPanels(const Graph& graph, const Node& node) {
  constexpr size_t kPanelWidth = 64, kNearlyFullPanel = 56;
  constexpr uint64_t kLeastFp32Depth = 64;
  constexpr uint64_t kLeastInt8Depth = 256;  // requantizing takes a second pass, which only a long sum pays for
  constexpr uint64_t kLeastFp16Depth = 16, kLeastFp16Channels = 24;  // low, since XNNPACK's fp16 kernels are slow
  const size_t channels = graph.output(node).shape.from_end(1);
  const auto is_as_deep_as = [&](uint64_t depth) {
    return graph.input(node, 1).shape.element_count() >= depth * channels;
  };
  const DataType type = graph.input(node, 0).type;
  if (type == DataType::kFp16) return is_as_deep_as(kLeastFp16Depth) && channels >= kLeastFp16Channels;
  return is_as_deep_as(type == DataType::kQint8 ? kLeastInt8Depth : kLeastFp32Depth) &&
         (channels >= 2 * kPanelWidth || (channels >= kNearlyFullPanel && channels <= kPanelWidth));
}

// A transpose that keeps the last axis, as a swap of heads and tokens does. XNNPACK is faster at the others.
bool MovesWholeRows(const Graph& graph, const Node& node) {
  const Shape& order = node.get<Permutation>().order;
  return order.from_end(1) + 1 == order.rank() && FromEnd(graph.output(node).extents, 1).least() >= kLeastRowLength;
}

// Where both engines have a kernel, and Tare's was the faster. docs/performance.md has the effect on whole models.
struct NativeFastPath {
  Op op;
  bool (*applies)(const Graph&, const Node&);
};
constexpr NativeFastPath kNativeFastPaths[] = {
    {Op::kLinear, FillsPanels},       {Op::kConv, FillsPanels},   {Op::kBatchMatmul, HasSmallRightSide},
    {Op::kTranspose, MovesWholeRows}, {Op::kAdd, HasLongRows},    {Op::kSubtract, HasLongRows},
    {Op::kMultiply, HasLongRows},     {Op::kDivide, HasLongRows}, {Op::kGelu, HasLongRows},
    {Op::kApproxGelu, HasLongRows},   {Op::kSilu, HasLongRows},
};

// The native engine can run `node`.
bool PrefersNative(EngineChoice choice, const kernels::KernelSet& set, const Graph& graph, const Node& node) {
  if (choice == EngineChoice::kXnnpack) return false;
  if (node.op == Op::kLinear && graph.input(node, 0).type == DataType::kQdint8) {
    // A packed model holds these weights in the native layout, and XNNPACK would need a second copy. Only the portable
    // kernels are so slow that the copy is worth it.
    const bool is_packed = graph.packed_code_order == set.order.id && set.needs != 0;
    return choice == EngineChoice::kNative || is_packed || IsFasterOnQuantizedLayer(set, graph, node);
  }
  return (choice == EngineChoice::kNative || WasMeasured(set.name)) &&
         std::ranges::any_of(kNativeFastPaths, [&](const NativeFastPath& path) {
           return path.op == node.op && path.applies(graph, node);
         });
}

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
    const bool is_xnnpack_layer = node.op == Op::kLinear && !IsNativeOnly(graph.input(node, 1).type);
    if (choice == EngineChoice::kXnnpack && is_xnnpack_layer) return XnnpackFor(graph, node);
    const Status own = native.CanRun(graph, node);
    if (own.ok() && PrefersNative(choice, native.kernels(), graph, node)) return &native;
    Result<const Engine*> xnnpack = XnnpackFor(graph, node);
    if (xnnpack.ok()) return xnnpack;
    if (own.ok()) return &native;
    // Both refused. Give the reason of the engine that has this operator: from kGather on, that is the native one.
    return node.op >= Op::kGather ? own : xnnpack.status();
  };
}

Status Legalize(Graph& graph, const EnginePicker& pick_engine) {
  return GraphEditor::Rewrite(graph, [&](GraphEditor& editor, const Node& node) -> std::optional<ValueId> {
    if (graph.output(node).type == DataType::kQdint8) return std::nullopt;
    // A node that no engine takes may yet turn out to be dead, so it is the planner that reports it.
    const Result<const Engine*> engine = pick_engine(graph, node);
    const std::optional<ValueId> replacement = engine.ok() ? (*engine)->Legalize(editor, node) : std::nullopt;
    if (replacement && node.fused && editor.producer(*replacement, node.op) != nullptr) editor.MarkFused(*replacement);
    return replacement;
  });
}

}  // namespace tare
