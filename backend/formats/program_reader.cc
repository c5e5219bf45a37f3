#include "backend/formats/program_reader.h"

#include <set>

#include "backend/formats/aten/call.h"
#include "backend/formats/flatbuffer.h"
#include "backend/formats/payload_reader.h"
#include "backend/graph/validate.h"

namespace tare {
namespace {

namespace pte = schema::pte;

// A call of a payload, or else of an operator.
struct Instruction {
  const pte::Call* call;
  const aten::Operator* op = nullptr;
};

// Fails with the name of everything that Tare cannot run.
Result<std::vector<Instruction>> ListInstructions(const pte::Method& method) {
  std::vector<std::pair<std::string, const aten::Operator*>> operators;
  for (const pte::OperatorName* op : OrEmpty(method.operators())) {
    std::string name = Concat(TextOf(op->name()), TextOf(op->overload()).empty() ? "" : ".", TextOf(op->overload()));
    operators.emplace_back(name, aten::FindOperator(name));
  }
  std::vector<Instruction> instructions;
  std::set<std::string> missing;
  for (const auto* chain : OrEmpty(method.chains())) {
    for (const auto* instruction : OrEmpty(chain->instructions())) {
      TARE_TRY(CheckGraphSize(instructions.size(), 0));
      if (const pte::Call* call = instruction->instruction_as_Delegate()) {
        TARE_ASSIGN(const auto* delegate, TableAt(method.delegates(), call->target(), "delegate"));
        if (TextOf(delegate->backend()) != "XnnpackBackend")
          missing.insert(Concat("payloads of ", TextOf(delegate->backend())));
        instructions.push_back({call});
      } else if (const pte::Call* kernel = instruction->instruction_as_Kernel()) {
        TARE_TRY(TableAt(method.operators(), kernel->target(), "operator").status());
        const auto& [name, op] = operators[kernel->target()];
        if (op == nullptr) missing.insert(name);
        instructions.push_back({kernel, op});
      } else if (instruction->instruction_type() != pte::AnyInstruction::Free) {
        missing.insert("control flow");
      }
    }
  }
  if (missing.empty()) return instructions;
  return NeedsHost(Join(missing));
}

class MethodReader {
 public:
  MethodReader(const Program& program, const pte::Method& method, Graph& graph)
      : program_(program), method_(method), graph_(graph), editor_(graph), values_(program, method, editor_) {}

  Status Read(std::span<const Instruction> instructions, bool has_operators) {
    graph_.values.reserve(std::min<size_t>(4 * instructions.size(), kMaxValues));
    for (const int32_t index : OrEmpty(method_.inputs())) {
      values_.AddInput(index);
      TARE_TRY(editor_.status().In("input ", graph_.inputs.size() - 1));
    }
    size_t payloads = 0;
    for (const auto& [call, op] : instructions) {
      if (op == nullptr) {
        TARE_TRY(AppendPayload(*call).In("payload ", payloads++));
        continue;
      }
      editor_.set_number(next_number_++);
      aten::Call(values_, *call).Express(*op);
      TARE_TRY(editor_.status().In(op->name));
    }
    for (const int32_t index : OrEmpty(method_.outputs())) {
      values_.AddOutput(index, has_operators);
      TARE_TRY(editor_.status().In("output ", graph_.outputs.size() - 1));
    }
    values_.AddStates();
    return editor_.Finish();
  }

 private:
  Status AppendPayload(const pte::Call& call) {
    TARE_ASSIGN(const ModelBytes bytes, program_.PayloadOf(*method_.delegates()->Get(call.target())));
    TARE_ASSIGN(Payload payload,
                ReadPayload(bytes, [&](std::string_view name, uint64_t) { return program_.named().Find(name); }));
    Graph& part = payload.graph;
    TARE_TRY(CheckGraphSize(next_number_ + part.nodes.size(), graph_.values.size() + part.values.size()));
    for (size_t id = 0; id < part.values.size(); ++id) TARE_TRY(CheckValue(part, part.values[id]).In("value ", id));
    const auto argument = [&](uint32_t position) {
      return position < OrEmpty(call.arguments()).size() ? call.arguments()->Get(position) : -1;
    };

    std::vector<ConstantSlice> constants;
    constants.reserve(part.constants.size());
    for (Constant& constant : part.constants) constants.push_back(values_.Intern(std::move(constant)));
    std::vector<std::optional<ValueId>> ids(part.values.size());
    for (size_t i = 0; i < part.inputs.size(); ++i) {
      const ValueId id = part.inputs[i].value;
      if (part.values[id].quantization.scales) return Unsupported("an argument cannot have a table of scales");
      ids[id] = values_.ForPayload(argument(payload.input_arguments[i]), part.values[id]);
    }
    const size_t first_own = graph_.values.size();
    for (size_t id = 0; id < part.values.size(); ++id) {
      Value& value = part.values[id];
      if (value.data) value.data = constants[value.data->constant];
      if (value.quantization.scales) value.quantization.scales = constants[value.quantization.scales->constant];
      if (!ids[id]) ids[id] = editor_.AddValue(value);
    }
    for (Node& node : part.nodes) {
      for (ValueId& id : node.inputs) id = *ids[id];
      for (ValueId& id : node.outputs) {
        id = *ids[id];
        if (id < first_own || graph_.values[id].is_constant() || editor_.producer(id) != nullptr) {
          return BadModel("node ", node.number, " writes a value that is written already");
        }
      }
      node.number = next_number_++;
      editor_.Append(std::move(node));
    }
    for (size_t i = 0; i < part.outputs.size(); ++i) {
      const ValueId id = part.outputs[i].value;
      values_.BindPayloadOutput(argument(payload.output_arguments[i]), *ids[id], part.values[id].shape);
    }
    return editor_.status();
  }

  const Program& program_;
  const pte::Method& method_;
  Graph& graph_;
  GraphEditor editor_;
  MethodValues values_;
  uint32_t next_number_ = 0;
};

// The file marks whole tensors as dynamic. Reading has shown which axes are.
void MarkDynamicAxes(const Graph& graph, std::vector<Port>& ports) {
  for (Port& port : ports) {
    const Extents& extents = graph.values[port.value].extents;
    port.dynamic_axes = 0;
    for (size_t axis = 0; axis < extents.size(); ++axis)
      port.dynamic_axes |= extents[axis].is_number() ? 0 : 1U << axis;
  }
}

class ProgramFile final : public ModelFile {
 public:
  explicit ProgramFile(Program program) : program_(std::move(program)) {
    for (const auto* method : OrEmpty(program_.root().methods())) methods_.emplace_back(TextOf(method->name()));
  }

  const Program* program() const override { return &program_; }

 private:
  // Once it has turned out that two input axes must be equal, the method is read again with one size for both.
  Result<Graph> ReadGraph(size_t index) const override {
    constexpr int kMostReadings = 4;
    const pte::Method& method = *program_.root().methods()->Get(index);
    TARE_ASSIGN(const std::vector<Instruction> instructions, ListInstructions(method));
    // Payloads alone take whatever shapes fit them, as they do in ExecuTorch.
    const bool has_operators = std::ranges::any_of(instructions, &Instruction::op);
    SizeTable::Ties ties;
    for (int reading = 1;; ++reading) {
      Graph graph{.sizes = has_operators ? std::make_shared<SizeTable>(ties) : std::make_shared<SizeTable>()};
      const Status read = MethodReader(program_, method, graph).Read(instructions, has_operators);
      if (graph.sizes->ties().size() > ties.size() && reading < kMostReadings) {
        ties = graph.sizes->ties();
        continue;
      }
      TARE_TRY(read);
      if (has_operators) MarkDynamicAxes(graph, graph.inputs), MarkDynamicAxes(graph, graph.outputs);
      RemoveDeadValues(graph);
      return graph;
    }
  }

  Program program_;
};

}  // namespace

Result<std::unique_ptr<ModelFile>> OpenProgram(const ModelBytes& file, NamedData data_files) {
  TARE_ASSIGN(Program program, Program::Read(file, std::move(data_files)));
  return std::make_unique<ProgramFile>(std::move(program));
}

}  // namespace tare
