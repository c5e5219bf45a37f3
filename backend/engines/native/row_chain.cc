#include "backend/engines/native/row_chain.h"

#include "backend/engines/native/parallel.h"

namespace tare::native {

struct RowChain::Row {
  std::array<const float*, 3> inputs;
  std::array<size_t, 3> widths;
  size_t width;
  float* output;
};

namespace {

using kernels::DecoderKernels;
using Row = RowChain::Row;

// A few microseconds of work.
constexpr size_t kRowTaskValues = 8 << 10;
// Keeps the scratch rows in the L1 cache, and the search for a chain's values short.
constexpr size_t kMostLinks = 8;

template <kernels::BinaryKernel* DecoderKernels::*kKernel>
void Binary(const DecoderKernels& set, const Node&, const Row& row) {
  (set.*kKernel)({row.inputs[0], row.widths[0] == 1}, {row.inputs[1], row.widths[1] == 1}, row.width, row.output);
}

template <kernels::UnaryKernel* DecoderKernels::*kKernel>
void Unary(const DecoderKernels& set, const Node&, const Row& row) {
  (set.*kKernel)(row.inputs[0], row.width, row.output);
}

void Swiglu(const DecoderKernels& set, const Node&, const Row& row) {
  set.swiglu(row.inputs[0], row.inputs[1], row.width, row.output);
}

void LayerNorm(const DecoderKernels& set, const Node& node, const Row& row) {
  set.layer_norm(row.inputs[0], row.inputs[1], row.inputs[2], row.width, node.get<Norm>().epsilon, row.output);
}

void RmsNorm(const DecoderKernels& set, const Node& node, const Row& row) {
  for (size_t at = 0; at < row.width; at += row.widths[1]) {
    set.rms_norm(row.inputs[0] + at, row.inputs[1], row.widths[1], node.get<Norm>().epsilon, row.output + at);
  }
}

void Rotary(const DecoderKernels& set, const Node&, const Row& row) {
  const size_t pairs = row.widths[1] / 2;
  for (size_t at = 0; at < row.width; at += 2 * pairs) {
    set.rope_halves({row.inputs[0] + at, pairs, row.inputs[1], row.inputs[1] + pairs, 0, row.output + at});
  }
}

void Rope(const DecoderKernels& set, const Node& node, const Row& row) {
  const size_t pairs = row.width / 2;
  (node.get<RopePairing>().interleaved ? set.rope_interleaved : set.rope_halves)(
      {row.inputs[0], pairs, row.inputs[1], row.inputs[2], row.widths[1] - pairs, row.output});
}

constexpr std::pair<Op, RowChain::Kernel*> kRowKernels[] = {
    {Op::kAdd, Binary<&DecoderKernels::add>},
    {Op::kSubtract, Binary<&DecoderKernels::subtract>},
    {Op::kMultiply, Binary<&DecoderKernels::multiply_elements>},
    {Op::kDivide, Binary<&DecoderKernels::divide>},
    {Op::kGelu, Unary<&DecoderKernels::gelu>},
    {Op::kApproxGelu, Unary<&DecoderKernels::approx_gelu>},
    {Op::kSilu, Unary<&DecoderKernels::silu>},
    {Op::kSwiglu, Swiglu},
    {Op::kLayerNorm, LayerNorm},
    {Op::kRmsNorm, RmsNorm},
    {Op::kRotary, Rotary},
    {Op::kRope, Rope},
};

RowChain::Kernel* RowKernelFor(Op op) {
  const auto* found = std::ranges::find_if(kRowKernels, [op](const auto& row) { return row.first == op; });
  return found != std::end(kRowKernels) ? found->second : nullptr;
}

class RowChainStep final : public Step {
 public:
  RowChainStep(const kernels::KernelSet& set, const StepContext& context)
      : chain_(set.decoder, context, context.nodes, context.nodes.back()->outputs[0]), pool_(context.pool) {}

  Result<size_t> Reshape(std::span<const Shape> shapes) override { return chain_.Reshape(shapes); }

  Status Run(std::span<std::byte* const> addresses, std::byte* scratch, bool) override {
    ParallelRanges(pool_, chain_.rows(), 1 + kRowTaskValues / (chain_.width() + 1),
                   [&](size_t first, size_t count, size_t thread) {
                     for (size_t row = first; row < first + count; ++row)
                       chain_.RunRow(row, thread, addresses, scratch);
                   });
    return {};
  }

 private:
  RowChain chain_;
  pthreadpool_t pool_;
};

}  // namespace

bool RowChain::HasKernel(const Graph& graph, const Node& node) {
  return RowKernelFor(node.op) != nullptr && graph.output(node).type == DataType::kFp32 && node.limits == Limits();
}

bool RowChain::Continues(const Graph& graph, std::span<const Node* const> nodes, const Node& next) {
  const bool quantizes = graph.output(next).type == DataType::kQdint8;
  if (!HasKernel(graph, *nodes.back()) || (!quantizes && (!HasKernel(graph, next) || nodes.size() == kMostLinks)))
    return false;
  const auto feeds_next = [&](const Node* node) { return std::ranges::count(next.inputs, node->outputs[0]) != 0; };
  return graph.output(next).extents == graph.output(*nodes[0]).extents && std::ranges::any_of(nodes, feeds_next);
}

RowChain::RowChain(const DecoderKernels& kernels, const StepContext& context, std::span<const Node* const> nodes,
                   ValueId handed_on)
    : kernels_(kernels), threads_(Threads(context.pool)) {
  const auto operand = [this](ValueId id) {
    const auto maker = std::ranges::find(links_, id, [](const Link& link) { return link.output.value; });
    return maker != links_.end() ? maker->output : Operand{id};
  };
  for (const Node* node : nodes) {
    Link link{node, RowKernelFor(node->op), {}, {node->outputs[0]}};
    for (const ValueId id : node->inputs) link.inputs.push_back(operand(id));
    if (std::ranges::count(context.writes, link.output.value) == 0) link.output.scratch_row = scratch_rows_++;
    links_.push_back(std::move(link));
  }
  handed_on_ = operand(handed_on);
}

Result<size_t> RowChain::Reshape(std::span<const Shape> shapes) {
  const Shape& shape = shapes[handed_on_.value];
  width_ = shape.from_end(1);
  rows_ = width_ == 0 ? 0 : shape.element_count() / width_;
  const auto measure = [&](Operand& operand) {
    operand.rows = BroadcastLayout(shapes[operand.value], shape, 1);
    operand.width = shapes[operand.value].from_end(1);
  };
  for (Link& link : links_) {
    if (shapes[link.output.value] != shape) return BadModel("its rows are not those of ", *link.node);
    std::ranges::for_each(link.inputs, measure);
    measure(link.output);
  }
  measure(handed_on_);
  return rows_ == 0 ? 0 : threads_ * scratch_rows_ * RoundUp(width_ * sizeof(float), kAlignment);
}

const std::byte* RowChain::RunRow(size_t row, size_t thread, std::span<std::byte* const> addresses,
                                  std::byte* scratch) const {
  const auto place = [&](const Operand& operand) {
    if (!operand.scratch_row)
      return AddressOf<float>(addresses, operand.value) + operand.rows.Start(row, operand.rows.loops.size());
    return reinterpret_cast<float*>(scratch + (thread * scratch_rows_ + *operand.scratch_row) *
                                                  RoundUp(width_ * sizeof(float), kAlignment));
  };
  for (const Link& link : links_) {
    Row operands{.width = width_, .output = place(link.output)};
    for (size_t i = 0; i < link.inputs.size(); ++i) {
      operands.inputs[i] = place(link.inputs[i]);
      operands.widths[i] = link.inputs[i].width;
    }
    link.kernel(kernels_, *link.node, operands);
  }
  return reinterpret_cast<const std::byte*>(place(handed_on_));
}

std::unique_ptr<Step> BindRowChain(const kernels::KernelSet& set, const StepContext& context) {
  return std::make_unique<RowChainStep>(set, context);
}

}  // namespace tare::native
