#include "backend/engines/xnnpack/step.h"

#include <unordered_map>

#include "backend/engines/xnnpack/stored_weights.h"
#include "backend/engines/xnnpack/subgraph.h"

namespace tare::xnnpack {
namespace {

Result<xnn_workspace_t> WorkspaceIn(Workspace& workspace) {
  workspace.mutex.AssertHeld();  // by the executable, in every call of a step
  if (workspace.xnnpack == nullptr) {
    xnn_workspace_t created = nullptr;
    TARE_TRY(Check(xnn_create_workspace(&created), "create a workspace"));
    workspace.xnnpack = std::shared_ptr<xnn_workspace>(created, xnn_release_workspace);
  }
  return static_cast<xnn_workspace_t>(workspace.xnnpack.get());
}

class RuntimeStep final : public Step {
 public:
  Status Bind(const StepContext& context) {
    for (ValueId id : context.reads) externals_.push_back({id, Role::kRead});
    for (ValueId id : context.writes) externals_.push_back({id, Role::kWritten});
    for (const Node* node : context.nodes) {
      if (node->op != Op::kArgMaxPool) continue;
      std::ranges::find(externals_, node->outputs[1], &External::value)->role = Role::kPositions;
    }
    bindings_.resize(externals_.size());
    TARE_TRY(weights_.MakePlaceholders(context));
    TARE_ASSIGN(Subgraph subgraph, Define(context));
    TARE_ASSIGN(xnn_workspace_t workspace, WorkspaceIn(context.workspace));
    Result<Runtime> runtime = subgraph.CreateRuntime(weights_.table(), workspace, context.pool);
    if (!runtime.ok()) return context.nodes.size() == 1 ? runtime.status().In(*context.nodes[0]) : runtime.status();
    runtime_ = *std::move(runtime);
    return weights_.FinishBinding(context);
  }

  Result<size_t> Reshape(std::span<const Shape> shapes) override {
    // XNNPACK refuses to pad an empty batch, and gives its convolution any shape.
    is_empty_ = std::ranges::all_of(externals_, [&](const External& external) {
      return external.role == Role::kRead || shapes[external.value].element_count() == 0;
    });
    if (is_empty_) return size_t{0};
    for (uint32_t i = 0; i < externals_.size(); ++i) {
      Shape shape = shapes[externals_[i].value];
      // XNNPACK plans its memory again only when a tensor grows, but which operators can work in place
      // depends on the shapes. Emptying the outputs makes it plan every time.
      if (externals_[i].role == Role::kWritten) shape = Shape::Filled(shape.rank(), 0);
      TARE_TRY(Check(xnn_reshape_external_value(runtime_.get(), i, shape.rank(), shape.begin()), "reshape an operand"));
    }
    TARE_TRY(Check(xnn_reshape_runtime(runtime_.get()), "reshape"));
    for (uint32_t i = 0; i < externals_.size(); ++i) TARE_TRY(CheckAgreement(i, shapes[externals_[i].value]));
    return size_t{0};
  }

  Status Run(std::span<std::byte* const> addresses, std::byte*, bool moved) override {
    if (is_empty_) return {};
    if (moved) {
      for (uint32_t i = 0; i < externals_.size(); ++i) bindings_[i] = {i, addresses[externals_[i].value]};
      TARE_TRY(Check(xnn_setup_runtime_v2(runtime_.get(), bindings_.size(), bindings_.data()), "set up a run"));
    }
    return Check(xnn_invoke_runtime(runtime_.get()), "run");
  }

 private:
  enum class Role {
    kRead,
    kWritten,
    kPositions,  // an argmax pool's second output, whose shape XNNPACK does not update
  };
  struct External {
    ValueId value;
    Role role;
  };

  Result<Subgraph> Define(const StepContext& context) {
    const Graph& graph = context.graph;
    TARE_ASSIGN(Subgraph subgraph, Subgraph::Create(externals_.size()));
    std::unordered_map<ValueId, uint32_t> ids;
    for (uint32_t i = 0; i < externals_.size(); ++i) {
      const auto [value, role] = externals_[i];
      const uint32_t flags = role == Role::kRead ? XNN_VALUE_FLAG_EXTERNAL_INPUT : XNN_VALUE_FLAG_EXTERNAL_OUTPUT;
      TARE_ASSIGN(ids[value], subgraph.DefineActivation(graph.values[value], i, flags));
    }
    const auto define_node = [&](const Node& node, size_t position) -> Status {
      if (graph.output(node).type == DataType::kQdint8) return {};  // part of its consumers' feeds
      std::vector<uint32_t> inputs;
      std::vector<uint32_t> outputs;
      if (context.packed[position].empty()) {
        for (ValueId id : node.inputs) inputs.push_back(ids[id]);
      } else {
        TARE_ASSIGN(inputs.emplace_back(), subgraph.DefineFeed(graph, node, ids[UnquantizedInput(graph, node)]));
        TARE_TRY(
            subgraph.DefineWeights(graph, node, weights_.PlaceholdersFor(position, graph.input(node, 1).type), inputs));
      }
      for (ValueId id : node.outputs) {
        if (!ids.contains(id)) {
          TARE_ASSIGN(ids[id], subgraph.DefineActivation(graph.values[id]));
        }
        outputs.push_back(ids[id]);
      }
      return subgraph.DefineNode(graph, node, inputs, outputs);
    };
    for (size_t i = 0; i < context.nodes.size(); ++i) TARE_TRY(define_node(*context.nodes[i], i).In(*context.nodes[i]));
    return subgraph;
  }

  // The buffers are sized by Tare's inference, and XNNPACK writes by its own.
  Status CheckAgreement(uint32_t external, const Shape& inferred) const {
    std::array<size_t, XNN_MAX_TENSOR_DIMS> dims{};
    size_t rank = 0;
    TARE_TRY(Check(xnn_get_external_value_shape(runtime_.get(), external, &rank, dims.data()), "tell a shape"));
    const Shape found = Shape::Of(std::span(dims).first(rank));
    return found == inferred ? Status() : Unsupported("XNNPACK gives shape ", found, " where ", inferred, " is right");
  }

  std::vector<External> externals_;  // by XNNPACK's id
  std::vector<xnn_external_value> bindings_;
  StoredWeights weights_;  // outlives the runtime, whose operators point to it
  Runtime runtime_;
  bool is_empty_ = false;  // it writes no element at these shapes
};

Result<std::unique_ptr<Step>> TryBind(const StepContext& context) {
  auto step = std::make_unique<RuntimeStep>();
  TARE_TRY(step->Bind(context));
  return step;
}

// XNNPACK spreads even the smallest operator over its pool, and a runtime's pool is fixed. Waking a thread costs more
// than light work on a small tensor, so such a step has a runtime without a pool, and a second one once it grows.
class LightStep final : public Step {
 public:
  static bool Suits(const StepContext& context) {
    return context.pool != nullptr && std::ranges::all_of(context.nodes, [](const Node* node) {
             return ClassOf(node->op) == OpClass::kElementwise || ClassOf(node->op) == OpClass::kMove ||
                    node->op == Op::kConvert || node->op == Op::kSoftmax;
           });
  }

  LightStep(const StepContext& context, std::unique_ptr<Step> alone) : context_(context), alone_(std::move(alone)) {}

  Result<size_t> Reshape(std::span<const Shape> shapes) override {
    constexpr uint64_t kMostElementsAlone = 192 << 10;
    uint64_t largest = 0;
    for (const Node* node : context_.nodes) largest = std::max(largest, shapes[node->outputs[0]].element_count());
    if (largest > kMostElementsAlone && pooled_ == nullptr) {
      const std::vector<std::vector<Bytes>> nothing_packed(context_.nodes.size());
      context_.packed = nothing_packed;
      TARE_ASSIGN(pooled_, TryBind(context_));
    }
    chosen_ = largest > kMostElementsAlone ? pooled_.get() : alone_.get();
    return chosen_->Reshape(shapes);
  }

  Status Run(std::span<std::byte* const> addresses, std::byte* scratch, bool moved) override {
    return chosen_->Run(addresses, scratch, moved);
  }

 private:
  StepContext context_;  // its `packed` dangles, and is replaced before each use
  std::unique_ptr<Step> alone_;
  std::unique_ptr<Step> pooled_;
  Step* chosen_ = nullptr;
};

// XNNPACK does not say which operator it failed to create, so each is tried alone.
// Nodes with weights have been created alone already, when they were packed.
Status FindFailingNode(const StepContext& context) {
  for (size_t i = 0; i < context.nodes.size(); ++i) {
    const Node& node = *context.nodes[i];
    if (!context.packed[i].empty() || context.graph.output(node).type == DataType::kQdint8) continue;
    const StepContext alone{context.graph,
                            context.nodes.subspan(i, 1),
                            context.packed.subspan(i, 1),
                            node.inputs,
                            node.outputs,
                            context.workspace,
                            nullptr};
    TARE_TRY(TryBind(alone).status());
  }
  return {};
}

}  // namespace

Result<std::unique_ptr<Step>> BindStep(const StepContext& context) {
  const bool is_light = LightStep::Suits(context);
  StepContext first = context;
  if (is_light) first.pool = nullptr;
  Result<std::unique_ptr<Step>> step = TryBind(first);
  if (step.status().code() == Code::kUnsupported) TARE_TRY(FindFailingNode(context));
  if (step.ok() && is_light) return std::make_unique<LightStep>(context, *std::move(step));
  return step;
}

}  // namespace tare::xnnpack
