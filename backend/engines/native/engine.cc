#include "backend/engines/native/engine.h"

#include "backend/engines/native/matrix.h"
#include "backend/engines/native/steps.h"

namespace tare {
namespace {

native::Binder* BinderFor(Op op) {
  switch (op) {
    case Op::kLinear:
      return native::BindLinear;
    case Op::kBatchMatmul:
      return native::BindBatchMatmul;
    case Op::kGather:
      return native::BindGather;
    case Op::kRmsNorm:
    case Op::kRotaryTable:
    case Op::kRotary:
    case Op::kSwiglu:
      return native::BindRowwise;
    case Op::kCachedAttention:
      return native::BindAttention;
    case Op::kRoutedExperts:
      return native::BindExperts;
    default:
      return nullptr;
  }
}

// Of the products, those with quantized input, and fp32 ones whose right side stays in a core's cache unpacked.
bool HasProductKernel(const Graph& graph, const Node& node) {
  constexpr uint64_t kMostUnpackedValues = 64 << 10;
  if (node.get<Product>().transposed) return false;
  if (node.op == Op::kLinear) return graph.input(node, 0).type == DataType::kQdint8;
  const Value& right = graph.input(node, 1);
  return right.type == DataType::kFp32 &&
         uint64_t{right.shape.from_end(1)} * right.shape.from_end(2) <= kMostUnpackedValues;
}

}  // namespace

const NativeEngine& NativeEngine::ForHost() {
  static const NativeEngine kEngine(kernels::ChooseKernelSet(kernels::HostCpuFeatures()));
  return kEngine;
}

Status NativeEngine::CanRun(const Graph& graph, const Node& node) const {
  if (BinderFor(node.op) == nullptr ||
      (std::holds_alternative<Product>(node.attributes) && !HasProductKernel(graph, node))) {
    return {Code::kUnsupported, "no kernel"};
  }
  if (const auto* heads = std::get_if<Heads>(&node.attributes)) {
    if (heads->size % kernels::kHeadSizeStep == 0 && heads->size <= kernels::kMaxHeadSize) return {};
    return Unsupported("the head size is ", heads->size, ", but must be a multiple of ", kernels::kHeadSizeStep,
                       " up to ", kernels::kMaxHeadSize);
  }
  for (const native::Matrix& matrix : native::MatricesOf(graph, node)) {
    if (!matrix.HasKernel(kernels_)) {
      return Unsupported("weights of shape ", matrix.weights.shape, " are deeper than the limit of ",
                         kernels::kMaxDepth);
    }
  }
  return {};
}

std::vector<Job> NativeEngine::PackingJobs(const Graph& graph, const Node& node) const {
  std::vector<Job> jobs;
  for (const native::Matrix& matrix : native::MatricesOf(graph, node))
    jobs.push_back(matrix.PackingJob(kernels_, graph));
  return jobs;
}

Result<std::unique_ptr<Step>> NativeEngine::Bind(const StepContext& context) const {
  for (size_t i = 0; i < context.nodes.size(); ++i) {
    const std::vector<native::Matrix> matrices = native::MatricesOf(context.graph, *context.nodes[i]);
    const std::vector<Bytes>& entries = context.packed[i];
    for (size_t j = 0; j < matrices.size(); ++j) {
      if (j < entries.size() && entries[j].size() == matrices[j].Linear(kernels_).packed_bytes()) continue;
      return CacheBypassed(*context.nodes[i], ": the cache has no entry for '",
                           context.graph.name(*matrices[j].weights.data), "'");
    }
  }
  return BinderFor(context.nodes.back()->op)(kernels_, context);
}

}  // namespace tare
