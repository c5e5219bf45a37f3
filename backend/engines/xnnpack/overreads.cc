#include "backend/engines/xnnpack/overreads.h"

#include "backend/base/cpu.h"

namespace tare::xnnpack {
namespace {

// Float kernels with longer vectors mask their last load. Conversions and packers take two vectors at once.
constexpr size_t kVectorBytes = 16;
constexpr size_t kVectorPairBytes = 32;
// An fp16 product broadcasts the elements of its left side, which Arm's kernels load two at a time.
constexpr size_t kFp16PairBytes = 4;

uint64_t InnermostElements(const Shape& shape, size_t axes) {
  uint64_t count = 1;
  for (size_t position = 1; position <= axes; ++position) count *= shape.from_end(position);
  return count;
}

// Inner axes are walked as one while the same operand is broadcast along them, or neither is.
size_t AxesBroadcastAlike(const Shape& a, const Shape& b) {
  std::optional<std::pair<bool, bool>> innermost;
  size_t axes = 0;
  for (; axes < std::max(a.rank(), b.rank()); ++axes) {
    const std::pair is_one(a.from_end(axes + 1) == 1, b.from_end(axes + 1) == 1);
    if (is_one.first && is_one.second) continue;
    if (innermost.value_or(is_one) != is_one) break;
    innermost = is_one;
  }
  return axes;
}

// How many inner axes stay neighbours.
size_t AxesMovedTogether(const Shape& order) {
  const Shape places = Inverse(order);
  size_t axes = 1;
  while (axes < places.rank() && places.from_end(axes + 1) + 1 == places.from_end(axes)) ++axes;
  return axes;
}

// The length of the runs in which kernels load an input, or 0 if they never load more than they use.
uint64_t InputRunLength(const Graph& graph, const Node& node, ValueId input, std::span<const Shape> shapes) {
  const Shape& shape = shapes[input];
  if (const auto* convolution = std::get_if<Convolution>(&node.attributes))
    return shape.from_end(1) / convolution->groups;
  if (const auto* permutation = std::get_if<Permutation>(&node.attributes))
    return InnermostElements(shape, AxesMovedTogether(permutation->order));
  if (ClassOf(node.op) == OpClass::kMove && node.op != Op::kPad) return 0;  // memcpy
  if (const Value& output = graph.output(node); output.type == DataType::kQdint8)
    return InnermostElements(shape, std::min<size_t>(output.quantization.row_rank, kMaxRank));
  if (ClassOf(node.op) == OpClass::kElementwise && node.inputs.size() == 2) {
    const uint64_t length =
        InnermostElements(shape, AxesBroadcastAlike(shapes[node.inputs[0]], shapes[node.inputs[1]]));
    const bool is_scalar_operand = length == 1 && shapes[node.outputs[0]].from_end(1) > 1;
    return is_scalar_operand ? 0 : length;
  }
  return ClassOf(node.op) == OpClass::kElementwise || node.op == Op::kConvert ? shape.element_count()
                                                                              : shape.from_end(1);
}

size_t WidestLoadBytes(const Node& node, ValueId operand, DataType type) {
  if (node.op == Op::kConvert) return kVectorPairBytes;
  if (node.op != Op::kLinear && node.op != Op::kBatchMatmul) return kVectorBytes;
  if (operand != node.inputs[1]) return type == DataType::kFp16 ? kFp16PairBytes : kVectorBytes;
  // With its depth innermost, the right side goes through the packer of weights.
  const bool has_depth_innermost = (node.op == Op::kLinear) != node.get<Product>().transposed;
  return has_depth_innermost ? kVectorPairBytes : kVectorBytes;
}

// These take several passes, of which the later ones load what the earlier ones stored.
bool RevisitsOutput(const Node& node) {
  return std::holds_alternative<Pooling>(node.attributes) || node.op == Op::kGlobalAveragePool ||
         node.op == Op::kSoftmax;
}

}  // namespace

bool ReadsPastEnd(const Graph& graph, const Node& node, ValueId operand, std::span<const Shape> shapes) {
  const bool is_input = std::ranges::count(node.inputs, operand) != 0;
  if (!is_input && !RevisitsOutput(node)) return false;
  const uint64_t length = is_input ? InputRunLength(graph, node, operand, shapes) : shapes[operand].from_end(1);
  const DataType type = graph.values[operand].type;
  // Attention's rows are often ragged and its scores large, so it pays to know that these kernels mask their loads.
  if (node.op == Op::kSoftmax && type == DataType::kFp32 && HostCpu().has_avx2) return false;
  // Some int8 kernels load 16 bytes for each 8 that they use.
  if (ElementSize(type) == 1) return length != 0;
  return length * ElementSize(type) % WidestLoadBytes(node, operand, type) != 0;
}

bool PackerReadsPastEnd(const Value& weights) {
  return ByteSize(weights.type, {weights.shape.from_end(1)}) % kVectorPairBytes != 0;
}

}  // namespace tare::xnnpack
