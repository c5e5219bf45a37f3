#include "backend/engines/native/engine.h"

#include "backend/engines/native/matrix.h"
#include "backend/engines/native/row_chain.h"
#include "backend/graph/expression.h"

namespace tare {
namespace {

using namespace native;

class PlainStep final : public Step {
 public:
  PlainStep(PlainKernel* kernel, const StepContext& context)
      : kernel_(kernel), graph_(context.graph), node_(*context.nodes[0]), sizes_(*context.sizes), pool_(context.pool) {}

  Result<size_t> Reshape(std::span<const Shape> shapes) override {
    shapes_ = shapes;
    return size_t{0};
  }

  Status Run(std::span<std::byte* const> addresses, std::byte*, bool) override {
    return kernel_({graph_, node_, shapes_, addresses, sizes_, pool_});
  }

 private:
  PlainKernel* kernel_;
  const Graph& graph_;
  const Node& node_;
  const std::vector<int64_t>& sizes_;
  pthreadpool_t pool_;
  std::span<const Shape> shapes_;
};

template <PlainKernel* kKernel>
std::unique_ptr<Step> Plain(const kernels::KernelSet&, const StepContext& context) {
  return std::make_unique<PlainStep>(kKernel, context);
}

bool AnyOperands(const Graph&, const Node&) { return true; }

bool HasQuantizedInput(const Graph& graph, const Node& node) {
  return graph.input(node, 0).type == DataType::kQdint8 && !node.get<Product>().transposed &&
         (node.inputs.size() < 3 || graph.input(node, 2).is_constant());
}

bool IsFp32Product(const Graph& graph, const Node& node) {
  return graph.input(node, 1).type == DataType::kFp32 && !node.get<Product>().transposed;
}

bool HasOneScale(const Graph& graph, const Node& node) {
  return std::ranges::all_of(
      node.inputs, [&](ValueId id) { return graph.values[id].quantization == graph.output(node).quantization; });
}

struct NativeOperator {
  Op op;
  Binder* bind;
  bool (*takes)(const Graph&, const Node&) = AnyOperands;
};

// Besides those in row_chain.cc and elementwise.cc.
constexpr NativeOperator kNativeOperators[] = {
    {Op::kLinear, BindLinear, HasQuantizedInput},
    {Op::kLinear, BindDense, IsDense},
    {Op::kLinear, BindStaticInt8, IsStaticInt8},
    {Op::kConv, BindDense, IsDense},
    {Op::kConv, BindStaticInt8, IsStaticInt8},
    {Op::kBatchMatmul, BindBatchMatmul, IsFp32Product},
    {Op::kGather, BindGather},
    {Op::kCachedAttention, BindCachedAttention},
    {Op::kSlidingAttention, BindCachedAttention},
    {Op::kShortConv, BindShortConv},
    {Op::kLengthSwitch, BindLengthSwitch},
    {Op::kTiledAttention, BindTiledAttention},
    {Op::kRoutedExperts, BindExperts},
    {Op::kRotaryTable, Plain<RunRotaryTable>},
    {Op::kRange, Plain<RunRange>},
    {Op::kWrapIndex, Plain<RunWrapIndex>},
    {Op::kTake, Plain<RunTake>},
    {Op::kPut, Plain<RunPut>},
    {Op::kCopy, Plain<RunCopy>},
    {Op::kReshape, Plain<RunCopy>},
    {Op::kView, Plain<RunCopy>},
    {Op::kStridedCopy, Plain<RunStridedCopy>},
    {Op::kStridedView, Plain<RunStridedCopy>},
    {Op::kTranspose, Plain<RunStridedCopy>, HasOneScale},  // once legalized
    {Op::kConcat, Plain<RunConcat>, HasOneScale},
    {Op::kReduceSum, Plain<RunReduction>},
    {Op::kReduceMean, Plain<RunReduction>},
    {Op::kReduceProduct, Plain<RunReduction>},
    {Op::kReduceMax, Plain<RunReduction>},
    {Op::kReduceMin, Plain<RunReduction>},
    {Op::kArgMax, Plain<RunReduction>},
    {Op::kArgMin, Plain<RunReduction>},
    {Op::kCumulativeSum, Plain<RunCumulativeSum>},
    {Op::kArgSort, Plain<RunArgSort>},
};

// The operators that payloads share mean other things on narrower types, such as requantizing.
bool IsPlainElementwise(const Graph& graph, const Node& node) {
  const DataType type = graph.output(node).type;
  const bool is_wide = type == DataType::kFp32 || type == DataType::kFp64 || type == DataType::kInt64;
  return HasElementwiseKernel(node.op) && node.limits == Limits() && (is_wide || !IsStored(node.op));
}

Binder* BinderFor(const Graph& graph, const Node& node) {
  if (RowChain::HasKernel(graph, node)) return BindRowChain;
  if (IsPlainElementwise(graph, node)) return Plain<RunElementwise>;
  for (const NativeOperator& row : kNativeOperators) {
    if (row.op == node.op && row.takes(graph, node)) return row.bind;
  }
  return nullptr;
}

}  // namespace

const NativeEngine& NativeEngine::ForHost() {
  static const NativeEngine kEngine(kernels::ChooseKernelSet(kernels::HostCpuFeatures()));
  return kEngine;
}

Status NativeEngine::CanRun(const Graph& graph, const Node& node) const {
  if (BinderFor(graph, node) == nullptr) return {Code::kUnsupported, "no kernel"};
  if (const auto* heads = std::get_if<Heads>(&node.attributes)) {
    if (heads->size % kernels::kHeadSizeStep == 0 && heads->size <= kernels::kMaxHeadSize) return {};
    return Unsupported("the head size is ", heads->size, ", but must be a multiple of ", kernels::kHeadSizeStep,
                       " up to ", kernels::kMaxHeadSize);
  }
  for (const Matrix& matrix : MatricesOf(graph, node)) {
    if (!matrix.HasKernel(kernels_)) {
      return Unsupported("weights of shape ", matrix.weights.shape, " are deeper than the limit of ",
                         kernels::kMaxDepth);
    }
  }
  return {};
}

std::optional<ValueId> NativeEngine::Legalize(GraphEditor& editor, const Node& node) const {
  if (node.op == Op::kTranspose) return Transpose({editor, node.inputs[0]}, node.get<Permutation>().order).id();
  return node.op == Op::kTiledAttention ? ViewOperandsInPlace(editor, node) : std::nullopt;
}

bool NativeEngine::Joins(const Graph& graph, std::span<const Node* const> step, const Node& next) const {
  return RowChain::Continues(graph, step, next);
}

std::vector<Job> NativeEngine::PackingJobs(const Graph& graph, const Node& node) const {
  if (IsDense(graph, node)) return {DensePackingJob(kernels_, graph, node)};
  if (IsStaticInt8(graph, node)) return {StaticInt8PackingJob(kernels_, graph, node)};
  std::vector<Job> jobs;
  for (const Matrix& matrix : MatricesOf(graph, node)) jobs.push_back(matrix.PackingJob(kernels_, graph));
  return jobs;
}

Result<std::unique_ptr<Step>> NativeEngine::Bind(const StepContext& context) const {
  for (size_t i = 0; i < context.nodes.size(); ++i) {
    const Node& node = *context.nodes[i];
    std::vector<uint64_t> sizes;
    if (IsDense(context.graph, node)) sizes.push_back(DenseEntryBytes(kernels_, context.graph, node));
    if (IsStaticInt8(context.graph, node)) sizes.push_back(StaticInt8EntryBytes(context.graph, node));
    for (const Matrix& matrix : MatricesOf(context.graph, node))
      sizes.push_back(matrix.Linear(kernels_).packed_bytes());
    if (std::ranges::equal(sizes, context.packed[i], {}, {}, &Bytes::size)) continue;
    return CacheBypassed(node, ": the cache has no entry for '",
                         context.graph.name(*context.graph.input(node, FirstWeightInput(node.op)).data), "'");
  }
  return BinderFor(context.graph, *context.nodes.back())(kernels_, context);
}

}  // namespace tare
