#include "backend/formats/program_reader.h"

#include <set>
#include <unordered_map>

#include "backend/formats/flatbuffer.h"
#include "backend/formats/payload_reader.h"
#include "backend/formats/program.h"
#include "backend/graph/validate.h"

namespace tare {
namespace {

namespace pte = schema::pte;

Result<DataType> TypeOf(pte::Scalar scalar) {
  switch (scalar) {
    case pte::Scalar::Fp32:
      return DataType::kFp32;
    case pte::Scalar::Fp16:
      return DataType::kFp16;
    case pte::Scalar::Bf16:
      return DataType::kBf16;
    case pte::Scalar::Int8:
      return DataType::kQint8;
    case pte::Scalar::Uint8:
      return DataType::kQuint8;
    case pte::Scalar::Int32:
      return DataType::kInt32;
    case pte::Scalar::Int64:
      return DataType::kInt64;
  }
  return Unsupported("scalar type ", static_cast<int>(scalar), " is not supported");
}

// A tensor of the program: its type, its shape in memory order, and how a caller sees it.
struct Argument {
  const pte::Tensor* tensor;
  Value value;
  Port port;
};

// Joins the payloads of one method into one graph.
class MethodReader {
 public:
  MethodReader(const Program& program, const pte::Method& method) : program_(program), method_(method) {}

  Result<Graph> Read() && {
    TARE_ASSIGN(const std::vector<const pte::Call*> calls, DelegateCalls());
    for (int32_t index : OrEmpty(method_.inputs())) {
      TARE_ASSIGN(Argument input, ArgumentAt(index).In("input ", graph_.inputs.size()));
      input.port.value = ids_[index] = graph_.AddValue(input.value);
      untyped_inputs_.insert(input.port.value);
      graph_.inputs.push_back(input.port);
    }
    for (size_t i = 0; i < calls.size(); ++i) TARE_TRY(Append(*calls[i]).In("payload ", i));
    for (int32_t index : OrEmpty(method_.outputs())) {
      TARE_ASSIGN(Argument output, ArgumentAt(index).In("output ", graph_.outputs.size()));
      TARE_ASSIGN(output.port.value, Resolve(index, nullptr).In("output ", graph_.outputs.size()));
      graph_.outputs.push_back(output.port);
    }
    return std::move(graph_);
  }

 private:
  Result<std::vector<const pte::Call*>> DelegateCalls() const {
    std::vector<const pte::Call*> calls;
    std::set<std::string> foreign;
    for (const auto* chain : OrEmpty(method_.chains())) {
      for (const auto* instruction : OrEmpty(chain->instructions())) {
        if (const pte::Call* call = instruction->instruction_as_Delegate()) {
          TARE_ASSIGN(const auto* delegate, TableAt(method_.delegates(), call->target(), "delegate"));
          if (TextOf(delegate->backend()) != "XnnpackBackend") foreign.emplace(TextOf(delegate->backend()));
          calls.push_back(call);
        } else if (const pte::Call* kernel = instruction->instruction_as_Kernel()) {
          TARE_ASSIGN(const auto* op, TableAt(method_.operators(), kernel->target(), "operator"));
          const std::string_view overload = TextOf(op->overload());
          foreign.insert(Concat(TextOf(op->name()), overload.empty() ? "" : ".", overload));
        } else if (instruction->instruction_type() != pte::AnyInstruction::Free) {
          foreign.insert("control flow");
        }
      }
    }
    if (foreign.empty()) return calls;
    return Status(Code::kNeedsHost, Concat("has operators outside its XNNPACK payloads: ", Join(foreign),
                                           ". Run it in ExecuTorch with Tare's backend (docs/executorch.md)"));
  }

  Result<Argument> ArgumentAt(int32_t index) const {
    TARE_ASSIGN(const auto* stored, TableAt(method_.values(), index, "value"));
    Argument argument{stored->value_as_Tensor()};
    if (argument.tensor == nullptr) {
      return Status(Code::kNeedsHost, "is not a tensor. Run it in ExecuTorch with Tare's backend (docs/executorch.md)");
    }
    TARE_ASSIGN(argument.value.type, TypeOf(argument.tensor->scalar()));
    TARE_ASSIGN(const Shape logical, ShapeIn(argument.tensor->shape()));
    TARE_TRY(logical.CheckLimits());
    TARE_ASSIGN(const Shape order, ShapeIn(argument.tensor->dim_order()));
    if (order.rank() != logical.rank() || !order.IsPermutation() || argument.tensor->storage_offset() != 0) {
      return BadModel("dim order ", order, " does not fit shape ", logical);
    }
    argument.port.scalar = logical.rank() == 0;
    argument.value.shape = argument.port.scalar ? Shape{1} : Permute(logical, order);
    if (!std::ranges::is_sorted(order)) argument.port.dim_order = order;
    if (argument.tensor->dynamism() != pte::Dynamism::Static) argument.port.dynamic_axes = Port::kAllAxes;
    return argument;
  }

  ConstantSlice Intern(Constant constant) {
    const auto [known, is_new] = constants_.try_emplace({constant.source.get(), constant.offset, constant.size});
    if (is_new) known->second = graph_.AddConstant(std::move(constant));
    return known->second;
  }

  // The graph's value for one of the program's. The program knows no quantization; a payload that reads it does.
  Result<ValueId> Resolve(int32_t index, const Value* as_read) {
    TARE_ASSIGN(Argument argument, ArgumentAt(index));
    const auto adopt = [&](Value& value) {
      const bool is_bias = value.type == DataType::kInt32 && as_read->type == DataType::kQint32;
      if (value.type != as_read->type && !is_bias)
        return BadModel("a ", value.type, " argument is read as ", as_read->type);
      value.type = as_read->type;
      value.quantization = as_read->quantization;
      return Status();
    };
    if (const auto known = ids_.find(index); known != ids_.end()) {
      Value& value = graph_.values[known->second];
      if (as_read == nullptr) return known->second;
      if (untyped_inputs_.erase(known->second) != 0) TARE_TRY(adopt(value));
      if (value.type == as_read->type && value.quantization == as_read->quantization) return known->second;
      return Unsupported("payloads disagree on the type or quantization of value ", index);
    }
    if (!Program::IsConstant(*argument.tensor)) {
      return Status(Code::kNeedsHost, "keeps state between runs. Run it in ExecuTorch with Tare's backend");
    }
    TARE_ASSIGN(Constant constant,
                program_.ConstantOf(*argument.tensor, ByteSize(argument.value.type, argument.value.shape)));
    argument.value.data = Intern(std::move(constant));
    if (as_read != nullptr) TARE_TRY(adopt(argument.value));
    return graph_.AddValue(argument.value);
  }

  Status Append(const pte::Call& call) {
    TARE_ASSIGN(const ModelBytes bytes, program_.PayloadOf(*method_.delegates()->Get(call.target())));
    TARE_ASSIGN(Payload payload,
                ReadPayload(bytes, [&](std::string_view name, uint64_t) { return program_.named().Find(name); }));
    Graph& part = payload.graph;
    TARE_TRY(CheckGraphSize(graph_.nodes.size() + part.nodes.size(), graph_.values.size() + part.values.size()));
    const auto argument = [&](uint32_t position) {
      return position < OrEmpty(call.arguments()).size() ? call.arguments()->Get(position) : -1;
    };

    std::vector<ConstantSlice> constants;
    for (Constant& constant : part.constants) constants.push_back(Intern(std::move(constant)));
    std::vector<std::optional<ValueId>> ids(part.values.size());
    for (size_t i = 0; i < part.inputs.size(); ++i) {
      const ValueId id = part.inputs[i].value;
      if (part.values[id].quantization.scales) return Unsupported("an argument cannot have a table of scales");
      TARE_ASSIGN(ids[id], Resolve(argument(payload.input_arguments[i]), &part.values[id]));
    }
    for (size_t id = 0; id < part.values.size(); ++id) {
      Value& value = part.values[id];
      if (value.data) value.data = constants[value.data->constant];
      if (value.quantization.scales) value.quantization.scales = constants[value.quantization.scales->constant];
      if (!ids[id]) ids[id] = graph_.AddValue(value);
    }
    for (Node& node : part.nodes) {
      for (ValueId& id : node.inputs) id = *ids[id];
      for (ValueId& id : node.outputs) id = *ids[id];
      node.number = graph_.nodes.size();
      graph_.nodes.push_back(std::move(node));
    }
    for (size_t i = 0; i < part.outputs.size(); ++i)
      ids_[argument(payload.output_arguments[i])] = *ids[part.outputs[i].value];
    return {};
  }

  const Program& program_;
  const pte::Method& method_;
  Graph graph_;
  std::unordered_map<int32_t, ValueId> ids_;  // by the program's value index
  std::set<ValueId> untyped_inputs_;
  std::map<std::tuple<const Source*, uint64_t, uint64_t>, ConstantSlice> constants_;  // by where their bytes are
};

class ProgramFile final : public ModelFile {
 public:
  explicit ProgramFile(Program program) : program_(std::move(program)) {
    for (const auto* method : OrEmpty(program_.root().methods())) methods_.emplace_back(TextOf(method->name()));
  }

 private:
  Result<Graph> ReadGraph(size_t method) const override {
    return MethodReader(program_, *program_.root().methods()->Get(method)).Read();
  }

  Program program_;
};

}  // namespace

Result<std::unique_ptr<ModelFile>> OpenProgram(const ModelBytes& file, NamedData data_files) {
  TARE_ASSIGN(Program program, Program::Read(file, std::move(data_files)));
  return std::make_unique<ProgramFile>(std::move(program));
}

}  // namespace tare
