#include "backend/engines/xnnpack/engine.h"

#include <cpuinfo.h>
#include <xnnpack.h>

#include "backend/engines/xnnpack/legalize.h"
#include "backend/engines/xnnpack/nodes.h"
#include "backend/engines/xnnpack/overreads.h"
#include "backend/engines/xnnpack/packing.h"
#include "backend/engines/xnnpack/step.h"

namespace tare {
namespace {

using enum DataType;

// On these CPUs XNNPACK's qb4 kernel reads the scales of 14 rows however few are left, and lets the spare ones
// overwrite the last real row. Some versions pad the scales too little for that.
bool MisreadsRowScales() {
  return XNN_EXTRA_QUANTIZATION_PARAMS < 13 && cpuinfo_initialize() && cpuinfo_has_x86_avx512vnni() &&
         cpuinfo_has_x86_gfni();
}

// Before AVX2, its qb4 kernels for x86 crash on a row of an odd number of groups, whose scales break an alignment.
bool MisalignsGroups(const Value& weights) {
  return cpuinfo_initialize() && cpuinfo_has_x86_sse2() && !cpuinfo_has_x86_avx2() &&
         weights.shape[1] / weights.quantization.group_size % 2 != 0;
}

Status CheckWeighted(const Graph& graph, const Node& node) {
  const DataType input = graph.input(node, 0).type;
  const Value& weights = graph.input(node, 1);
  if (IsNativeOnly(weights.type)) {
    return Unsupported("XNNPACK has no kernel for ", weights.type, " weights");
  }
  if (!weights.is_constant()) {
    const bool has_kernel = node.op == Op::kLinear && input == kFp32 && weights.type == kFp32;
    return has_kernel ? Status() : Unsupported("its weights must be constant");
  }
  if (node.inputs.size() > 2 && !graph.input(node, 2).is_constant()) {
    return Unsupported("XNNPACK needs its bias to be constant");
  }
  if (weights.type == kQbint4 && MisreadsRowScales()) {
    return Unsupported("this XNNPACK gives wrong qb4 results on this CPU; use the native engine or a newer XNNPACK");
  }
  if (weights.type == kQbint4 && MisalignsGroups(weights)) {
    return Unsupported("XNNPACK needs AVX2 for qb4 rows of an odd number of groups; use the native engine");
  }
  if (node.op == Op::kLinear) {
    const bool transposed = node.get<Product>().transposed;
    return transposed && IsFourBit(weights.type) ? Unsupported("XNNPACK cannot transpose 4-bit weights") : Status();
  }
  if (weights.type == kQbint4 || (input == kFp32 && weights.type != kFp32)) {
    return Unsupported("XNNPACK has no convolution of ", input, " by ", weights.type);
  }
  if (node.op == Op::kTransposedConv && input == kQdint8 && graph.output(node).type != kFp32) {
    return Unsupported("XNNPACK's transposed convolution of qd8 gives fp32 only");
  }
  return {};
}

Status CheckPool(const Node& node) {
  const Window& window = node.get<Pooling>().window;
  if (node.op != Op::kAveragePool && window.height == 1 && window.width == 1)
    return Unsupported("XNNPACK cannot pool over a 1x1 window");
  if (node.op == Op::kMaxPool && (window.stride_y > window.height || window.stride_x > window.width)) {
    return Unsupported("XNNPACK cannot pool with a stride larger than the window");
  }
  if (node.op != Op::kMaxPool && (window.dilation_y != 1 || window.dilation_x != 1)) {
    return Unsupported("XNNPACK cannot dilate this window");
  }
  if (node.op == Op::kArgMaxPool && (window.stride_y != window.height || window.stride_x != window.width)) {
    return Unsupported("XNNPACK needs the stride to equal the window");
  }
  return {};
}

template <DataType... kTypes>
Status Takes(const Graph& graph, const Node& node) {
  if (std::holds_alternative<Pooling>(node.attributes)) TARE_TRY(CheckPool(node));
  const DataType type = graph.input(node, 0).type;
  return ((type == kTypes) || ...) ? Status() : Unsupported("XNNPACK has no ", type, " kernel for it");
}

constexpr auto kFloats = Takes<kFp32, kFp16>;
constexpr auto kPixels = Takes<kFp32, kFp16, kQint8, kQuint8>;
constexpr auto kNumbers = Takes<kFp32, kFp16, kBf16, kInt32, kQint8, kQuint8>;

// Besides the elementwise operators in nodes.cc.
constexpr std::pair<Op, Status (*)(const Graph&, const Node&)> kOperators[] = {
    {Op::kLinear, CheckWeighted},
    {Op::kConv, CheckWeighted},
    {Op::kDepthwiseConv, CheckWeighted},
    {Op::kTransposedConv, CheckWeighted},
    {Op::kBatchMatmul, kFloats},
    {Op::kSoftmax, kFloats},
    {Op::kAveragePool, kFloats},
    {Op::kArgMaxPool, Takes<kFp32>},
    {Op::kMaxPool, kPixels},
    {Op::kGlobalAveragePool, kPixels},
    {Op::kResizeBilinear, kPixels},
    {Op::kSlice, kPixels},
    {Op::kPad, kPixels},
    {Op::kConcat, kPixels},
    {Op::kCopy, kNumbers},
    {Op::kReshape, kNumbers},
    {Op::kTranspose, kNumbers},
};

class Xnnpack final : public Engine {
 public:
  std::string_view name() const override { return "xnnpack"; }
  bool Joins(const Graph&, std::span<const Node* const> step, const Node&) const override {
    // XNNPACK plans a runtime's memory in time quadratic in its values. Between steps, Tare's arena does it.
    constexpr size_t kMostNodesInStep = 1024;
    return step.size() < kMostNodesInStep;
  }

  Status CanRun(const Graph& graph, const Node& node) const override {
    if (xnnpack::NeedsLegalizing(graph, node)) return {};
    // Its roots of infinity and its reciprocal root of 0 are NaN, and on Arm its logarithm of NaN is a number.
    if ((node.op == Op::kSqrt || node.op == Op::kRsqrt || node.op == Op::kLog) && graph.output(node).type == kFp32)
      return Unsupported("XNNPACK gets it wrong for what is not finite");
    if (xnnpack::IsElementwiseOperator(node.op)) return kNumbers(graph, node);
    for (const auto& [op, check] : kOperators) {
      if (op == node.op) return check(graph, node);
    }
    return {Code::kUnsupported, "no kernel"};
  }

  std::optional<ValueId> Legalize(GraphEditor& editor, const Node& node) const override {
    return xnnpack::Legalize(editor, node);
  }

  bool ReadsPastEnd(const Graph& graph, const Node& node, ValueId operand,
                    std::span<const Shape> shapes) const override {
    return xnnpack::ReadsPastEnd(graph, node, operand, shapes);
  }

  std::vector<Job> PackingJobs(const Graph& graph, const Node& node) const override {
    std::vector<Job> jobs;
    if (std::optional<Job> job = xnnpack::PackingJob(graph, node)) jobs.push_back(*std::move(job));
    return jobs;
  }

  Result<std::unique_ptr<Step>> Bind(const StepContext& context) const override { return xnnpack::BindStep(context); }
};

}  // namespace

const Engine& XnnpackEngine() {
  static const Xnnpack kEngine;
  return kEngine;
}

}  // namespace tare
