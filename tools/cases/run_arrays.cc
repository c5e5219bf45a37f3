#include "tools/cases/run_arrays.h"

#include "runtime/ports.h"
#include "tools/cases/guarded_buffer.h"
#include "tools/tensors/ports.h"

namespace tare::tools {

Result<std::vector<Array>> RunArrays(Executable& executable, std::vector<Array> inputs, Buffers buffers) {
  const Graph& graph = executable.graph();
  TARE_ASSIGN(inputs, ToBuffers(ToPublic(graph, graph.inputs), std::move(inputs)));
  std::vector<GuardedBuffer> guarded;  // inputs, then outputs
  const auto buffer_for = [&](Array& array) -> Result<std::byte*> {
    if (buffers == Buffers::kPlain) return array.bytes.data();
    TARE_ASSIGN(GuardedBuffer copy, GuardedBuffer::CopyOf(array.bytes));
    return guarded.emplace_back(std::move(copy)).bytes().data();
  };

  std::vector<Shape> shapes;
  std::vector<const void*> input_buffers;
  for (Array& input : inputs) {
    TARE_ASSIGN(const Shape in_memory, AcceptInputShape(graph, shapes.size(), input.shape));
    shapes.push_back(in_memory);
    TARE_ASSIGN(input_buffers.emplace_back(), buffer_for(input));
  }
  TARE_TRY(executable.Reshape(shapes));

  std::vector<Array> outputs;
  std::vector<void*> output_buffers;
  outputs.reserve(graph.outputs.size());
  std::vector<tare_port> ports = ToPublic(graph, graph.outputs);
  for (size_t i = 0; i < ports.size(); ++i) {
    SetShape(ports[i], graph.outputs[i], executable.shape(graph.outputs[i]));
    outputs.push_back(MakeBuffer(ports[i]));
    TARE_ASSIGN(output_buffers.emplace_back(), buffer_for(outputs.back()));
  }
  TARE_TRY(executable.Run(input_buffers, output_buffers));

  for (size_t i = 0; i < outputs.size(); ++i) {
    if (buffers == Buffers::kGuarded) std::ranges::copy(guarded[inputs.size() + i].bytes(), outputs[i].bytes.begin());
    outputs[i] = FromBuffer(ports[i], std::move(outputs[i]));
  }
  return outputs;
}

}  // namespace tare::tools
