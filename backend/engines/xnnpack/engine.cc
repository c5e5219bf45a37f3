#include "backend/engines/xnnpack/engine.h"

#include <cpuinfo.h>
#include <xnnpack.h>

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

Status CheckWeighted(const Graph& graph, const Node& node) {
  const DataType input = graph.input(node, 0).type;
  const Value& weights = graph.input(node, 1);
  if (input == kBf16) return Unsupported("XNNPACK has no bf16 kernel for it");
  if (HasFp16Scales(weights.type)) {
    return Unsupported("XNNPACK cannot take the signed fp16 scales of ", weights.type,
                       " weights; use the native engine, or import the model again with --weights qb4 or qc8");
  }
  if (!weights.is_constant()) {
    return input == kFp32 && weights.type == kFp32 ? Status() : Unsupported("XNNPACK needs its weights to be constant");
  }
  if (node.inputs.size() > 2 && !graph.input(node, 2).is_constant()) {
    return Unsupported("XNNPACK needs its bias to be constant");
  }
  if (weights.type == kQbint4 && MisreadsRowScales()) {
    return Unsupported("this XNNPACK gives wrong qb4 results on this CPU; use the native engine or a newer XNNPACK");
  }
  if (node.op == Op::kLinear) {
    const bool transposed = node.get<Product>().transposed;
    return transposed && IsFourBit(weights.type) ? Unsupported("XNNPACK cannot transpose 4-bit weights") : Status();
  }
  if (IsFourBit(weights.type) || (input == kFp32 && weights.type != kFp32)) {
    return Unsupported("XNNPACK has no convolution of ", input, " by ", weights.type);
  }
  if (node.op == Op::kTransposedConv && input == kQdint8 && graph.output(node).type != kFp32) {
    return Unsupported("XNNPACK's transposed convolution of qd8 gives fp32 only");
  }
  return {};
}

Status CheckPool(const Node& node) {
  const Window& window = node.get<Pooling>().window;
  if (window.height == 1 && window.width == 1) return Unsupported("XNNPACK cannot pool over a 1x1 window");
  if (node.op != Op::kArgMaxPool && (window.stride_y > window.height || window.stride_x > window.width)) {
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

Status CheckType(DataType type, std::initializer_list<DataType> supported) {
  if (std::ranges::find(supported, type) != supported.end()) return {};
  return Unsupported("XNNPACK has no ", type, " kernel for it");
}

class Xnnpack final : public Engine {
 public:
  std::string_view name() const override { return "xnnpack"; }
  bool merges_nodes() const override { return true; }

  Status CanRun(const Graph& graph, const Node& node) const override {
    const DataType type = graph.input(node, 0).type;
    switch (node.op) {
      case Op::kLinear:
      case Op::kConv:
      case Op::kDepthwiseConv:
      case Op::kTransposedConv:
        return CheckWeighted(graph, node);
      case Op::kAveragePool:
        TARE_TRY(CheckPool(node));
        return CheckType(type, {kFp32, kFp16});
      case Op::kArgMaxPool:
        TARE_TRY(CheckPool(node));
        return CheckType(type, {kFp32});
      case Op::kMaxPool:
        TARE_TRY(CheckPool(node));
        [[fallthrough]];
      case Op::kGlobalAveragePool:
      case Op::kResizeBilinear:
      case Op::kSlice:
      case Op::kPad:
      case Op::kConcat:
        return CheckType(type, {kFp32, kFp16, kQint8, kQuint8});
      case Op::kBatchMatmul:
      case Op::kSoftmax:
        return CheckType(type, {kFp32, kFp16});
      default:
        return {};
    }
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
