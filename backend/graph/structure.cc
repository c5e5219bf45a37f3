#include "backend/graph/structure.h"

namespace tare {
namespace {

// A size that is no number holds an address, which differs from one load to the next.
Size Declared(Size size) { return size.declared(); }

// Attributes with padding bytes are taken apart, in a way that stops compiling if they gain a field.
struct AttributeHasher {
  void operator()(const auto& dense) const { print.Add(dense); }
  void operator()(std::monostate) const {}
  void operator()(const Slope& a) const { print.Add(std::bit_cast<float>(a)); }
  void operator()(const Norm& a) const { print.Add(std::bit_cast<float>(a)); }
  void operator()(const Padding& a) const { AddThree(a); }
  void operator()(const Resizing& a) const { AddThree(a); }
  void operator()(const Routing& a) const { AddTwo(a); }
  void operator()(const Indexing& a) const { AddTwo(a); }
  void operator()(const IndexLimit& a) const { print.Add(Declared(a.extent), a.from_end); }
  void operator()(const RangeParams& a) const { print.Add(Declared(a.start), Declared(a.step), Declared(a.count)); }
  void operator()(const NewExtents& a) const { print.Add(DeclaredShape(a.extents)); }
  void operator()(const Strided& a) const {
    print.Add(DeclaredShape(a.extents), Declared(a.layout.offset), a.layout.strides.size());
    for (const Stride& stride : a.layout.strides) print.Add(Declared(stride.extent), Declared(stride.step));
  }
  void operator()(const AttentionParams& a) const {
    const auto& [scale, heads, reach, zero_masked_rows, replacing_masks] = a;
    print.Add(scale, heads, reach, zero_masked_rows, replacing_masks);
  }

  void AddTwo(const auto& fields) const {
    const auto& [first, second] = fields;
    print.Add(first, second);
  }
  void AddThree(const auto& fields) const {
    const auto& [first, second, third] = fields;
    print.Add(first, second, third);
  }

  Fingerprint& print;
};

}  // namespace

Fingerprint FingerprintStructure(const Graph& graph) {
  Fingerprint print;
  print.Add(graph.values.size(), graph.nodes.size(), graph.inputs.size());
  for (const Value& value : graph.values) {
    const Quantization& q = value.quantization;
    print.Add(value.type, value.shape, value.is_constant());
    print.Add(q.scale, q.zero_point, q.channel_axis, q.group_size, q.row_rank);
  }
  for (const Node& node : graph.nodes) {
    print.Add(node.op, node.limits.min, node.limits.max, node.inputs.size(), node.outputs.size());
    for (const ValueId id : node.inputs) print.Add(id);
    for (const ValueId id : node.outputs) print.Add(id);
    std::visit(AttributeHasher{print}, node.attributes);
  }
  for (const std::vector<Port>* ports : {&graph.inputs, &graph.outputs}) {
    for (const auto& [value, dynamic_axes, dim_order, scalar] : *ports)
      print.Add(value, dynamic_axes, dim_order, scalar);
  }
  return print;
}

}  // namespace tare
