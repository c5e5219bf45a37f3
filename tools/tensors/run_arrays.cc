#include "tools/tensors/run_arrays.h"

#include "runtime/ports.h"
#include "tools/tensors/guarded_buffer.h"

namespace tare::tools {

Result<std::vector<Array>> PrepareInputs(const Graph& graph, std::vector<Array> inputs) {
  if (inputs.size() != graph.inputs.size()) {
    std::vector<std::string> expected;
    expected.reserve(graph.inputs.size());
    for (const Port& port : graph.inputs) expected.push_back(DescribePort(graph, port));
    return BadArgument("got ", inputs.size(), " input(s), but the model expects ", expected.size(), ": ",
                       Join(expected));
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Port& port = graph.inputs[i];
    if (const auto type = ElementType::Of(graph.values[port.value].type); inputs[i].type != type) {
      return BadArgument("input ", i, " is ", inputs[i].type, ", but the model expects ", type, " (",
                         DescribePort(graph, port), ")");
    }
    TARE_ASSIGN(const Shape in_memory, AcceptInputShape(graph, i, inputs[i].shape));
    inputs[i] = Transpose(std::move(inputs[i]), port.dim_order);
    inputs[i].shape = in_memory;
  }
  return inputs;
}

Result<std::vector<Array>> RunArrays(Executable& executable, std::vector<Array> inputs, Buffers buffers) {
  const Graph& graph = executable.graph();
  TARE_ASSIGN(inputs, PrepareInputs(graph, std::move(inputs)));
  std::vector<GuardedBuffer> guarded;  // inputs, then outputs
  const auto buffer_for = [&](Array& array) -> Result<std::byte*> {
    if (buffers == Buffers::kPlain) return array.bytes.data();
    TARE_ASSIGN(GuardedBuffer copy, GuardedBuffer::CopyOf(array.bytes));
    return guarded.emplace_back(std::move(copy)).bytes().data();
  };

  std::vector<Shape> shapes;
  std::vector<const void*> input_buffers;
  for (Array& input : inputs) {
    shapes.push_back(input.shape);
    TARE_ASSIGN(input_buffers.emplace_back(), buffer_for(input));
  }
  TARE_TRY(executable.Reshape(shapes));

  std::vector<Array> outputs;
  std::vector<void*> output_buffers;
  outputs.reserve(graph.outputs.size());
  for (const Port& port : graph.outputs) {
    outputs.push_back(Array::Zeros(ElementType::Of(graph.values[port.value].type), executable.shape(port)));
    TARE_ASSIGN(output_buffers.emplace_back(), buffer_for(outputs.back()));
  }
  TARE_TRY(executable.Run(input_buffers, output_buffers));

  for (size_t i = 0; i < outputs.size(); ++i) {
    const Port& port = graph.outputs[i];
    if (buffers == Buffers::kGuarded) std::ranges::copy(guarded[inputs.size() + i].bytes(), outputs[i].bytes.begin());
    outputs[i] = Untranspose(std::move(outputs[i]), port.dim_order);
    outputs[i].shape = LogicalShape(port, executable.shape(port));
  }
  return outputs;
}

}  // namespace tare::tools
