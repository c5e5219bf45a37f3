#include "backend/compiler/rewriter.h"

#include "backend/graph/shape_inference.h"

namespace tare {

ValueId Rewriter::Scalar(float number, size_t rank) {
  const ConstantSlice data = graph_.AddConstant(Constant::CopyOf(Concat("scalar ", number), BytesOf(number)));
  return graph_.AddValue({.shape = Shape::Filled(rank, 1), .data = data});
}

ValueId Rewriter::Emit(Op op, std::vector<ValueId> inputs, const Attributes& attributes, const Value* like) {
  Node node{.op = op, .attributes = attributes, .number = replaced_.number};
  std::vector<Shape> shapes;
  for (ValueId id : inputs) {
    node.inputs.push_back(shapes.size());
    shapes.push_back(graph_.values[id].shape);
  }
  // Declared shapes may be upper bounds that do not fit each other. Only the rank is relied on.
  const Result<Shape> shape = InferShape(node, shapes);
  const Value type = like != nullptr ? *like : value(inputs[0]);
  const ValueId result = graph_.AddValue({type.type, shape.ok() ? *shape : shapes[0], type.quantization});
  node.inputs = std::move(inputs);
  node.outputs = {result};
  sink_(std::move(node));
  return result;
}

ValueId Rewriter::ToFp32(ValueId id) {
  const Value fp32;
  return value(id).type == DataType::kFp32 ? id : Emit(Op::kConvert, {id}, {}, &fp32);
}

void Rewriter::Finish(Op op, std::vector<ValueId> inputs, const Attributes& attributes) {
  if (replaced_.limits != Limits() && !FactsOf(op).takes_limits) {
    const Value like = output();
    inputs = {Emit(op, std::move(inputs), attributes, &like)};
    op = Op::kClamp;
  }
  const Attributes kept = op == Op::kClamp ? Attributes() : attributes;
  sink_({op, std::move(inputs), replaced_.outputs, kept, replaced_.limits, replaced_.number});
}

}  // namespace tare
