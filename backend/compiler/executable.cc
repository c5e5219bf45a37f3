#include "backend/compiler/executable.h"

#include <unordered_map>
#include <utility>

#include "backend/graph/validate.h"

namespace tare {

Executable::Executable(Graph graph, Plan plan, CachedWeights weights, Settings settings)
    : graph_(std::move(graph)),
      plan_(std::move(plan)),
      weights_(std::move(weights)),
      settings_(std::move(settings)),
      step_states_(plan_.steps.size()),
      step_times_(settings_.profile ? plan_.steps.size() : 0),
      outside_arena_(graph_.values.size()),
      offsets_(graph_.values.size()),
      addresses_(graph_.values.size()) {
  if (settings_.workspace == nullptr) settings_.workspace = std::make_shared<Workspace>();
  shapes_.reserve(graph_.values.size());
  for (const Value& value : graph_.values) shapes_.push_back(value.shape);

  for (size_t i = 0; i < plan_.uses.size(); ++i) {
    ConstantUse& use = plan_.uses[i];
    use.job = {};  // it has run, and its pointers into the graph dangle since the move
    if (!use.verbatim) continue;
    addresses_[*use.verbatim] = const_cast<std::byte*>(weights_.entries[i]->data.bytes.data());
    outside_arena_[*use.verbatim] = true;
  }

  ListPortOperands();
  for (size_t i = 0; i < graph_.states.size(); ++i) {
    const auto [before, after, initial] = graph_.states[i];
    const uint64_t size = ByteSize(graph_.values[before].type, shapes_[before]);
    states_.emplace_back(size, initial ? Bytes(addresses_[*initial], size) : Bytes(), plan_.states_in_place[i]);
    outside_arena_[before] = outside_arena_[plan_.storage[after]] = true;
  }
  layout_ = ArenaLayout(plan_, outside_arena_);
}

void Executable::ListPortOperands() {
  std::unordered_map<ValueId, size_t> stagings;  // by storage
  for (const std::vector<Port>* ports : {&graph_.inputs, &graph_.outputs}) {
    for (const Port& port : *ports) {
      outside_arena_[plan_.storage[port.value]] = true;
      stagings[plan_.storage[port.value]] = stagings_.size();
      stagings_.emplace_back();
    }
  }
  for (const StepPlan& step : plan_.steps) {
    for (const Node* node : step.nodes) {
      for (const std::vector<ValueId>* operands : {&node->inputs, &node->outputs}) {
        for (const ValueId id : *operands) {
          const auto port = stagings.find(plan_.storage[id]);
          if (port != stagings.end()) port_operands_.push_back({port->second, step.engine, node, id});
        }
      }
    }
  }
}

Result<std::unique_ptr<Executable>> Executable::Bind(Graph graph, Plan plan, CachedWeights weights, Settings settings) {
  std::unique_ptr<Executable> executable(
      new Executable(std::move(graph), std::move(plan), std::move(weights), std::move(settings)));
  TARE_TRY(executable->ResetState());
  return executable;
}

Executable::~Executable() { MoveTo(nullptr); }

void Executable::MoveTo(std::shared_ptr<Workspace> workspace) {
  {
    const MutexLock guard(settings_.workspace->mutex);
    steps_.clear();
  }
  settings_.workspace = std::move(workspace);
  is_shaped_ = false;
}

Status Executable::ResetState() {
  uint64_t total = 0;
  for (const StateBuffer& state : states_) total += state.size();
  if (total > settings_.max_run_bytes) {
    return Unsupported("its state takes ", total, " bytes, past the limit of ", settings_.max_run_bytes);
  }
  const Status reset = UpdateStates([](StateBuffer& state) { return state.Reset(); });
  const bool has_step_states = std::ranges::any_of(step_states_, [](const auto& state) { return state != nullptr; });
  if (has_step_states) MoveTo(settings_.workspace);  // since the steps point to what they keep
  std::ranges::fill(step_states_, nullptr);
  TARE_TRY(reset);
  // Binding makes the steps' states.
  const MutexLock guard(settings_.workspace->mutex);
  return steps_.size() != plan_.steps.size() ? BindSteps() : Status();
}

Status Executable::UpdateStates(const std::function<Status(StateBuffer&)>& update) {
  moved_ = true;
  for (size_t i = 0; i < states_.size(); ++i) {
    const Status updated = update(states_[i]);
    addresses_[graph_.states[i].before] = states_[i].before();
    addresses_[plan_.storage[graph_.states[i].after]] = states_[i].after();
    TARE_TRY(updated);
  }
  return {};
}

// Repeats until all agree: a position that one state falls back to may be one that another cannot resume from.
size_t Executable::PlanSequence(size_t shared, size_t length) {
  for (size_t wanted = SIZE_MAX; shared < wanted;) {
    wanted = shared;
    for (const std::unique_ptr<StepState>& state : step_states_) {
      if (state != nullptr) shared = state->PlanSequence(shared, length);
    }
  }
  return shared;
}

uint64_t Executable::MaxStateBytes(size_t tokens) const {
  uint64_t total = 0;
  for (const StateBuffer& state : states_) total += state.size();
  for (const std::unique_ptr<StepState>& state : step_states_) total += state != nullptr ? state->MaxBytes(tokens) : 0;
  return total;
}

Status Executable::SaveState(const StateWriter& write) const {
  for (const StateBuffer& state : states_) TARE_TRY(state.Save(write));
  for (const std::unique_ptr<StepState>& state : step_states_) {
    if (state != nullptr) TARE_TRY(state->Save(write));
  }
  return {};
}

Status Executable::RestoreState(const StateReader& read) {
  TARE_TRY(ResetState());
  TARE_TRY(UpdateStates([&](StateBuffer& state) { return state.Restore(read); }));
  for (const std::unique_ptr<StepState>& state : step_states_) {
    if (state != nullptr) TARE_TRY(state->Restore(read));
  }
  return {};
}

Status Executable::BindSteps() {
  std::unordered_map<const Node*, std::vector<Bytes>> packed_by_node;
  for (size_t i = 0; i < plan_.uses.size(); ++i) {
    if (!plan_.uses[i].verbatim) packed_by_node[plan_.uses[i].node].push_back(weights_.entries[i]->data.bytes);
  }
  std::vector<std::unique_ptr<Step>> steps;
  for (const StepPlan& step : plan_.steps) {
    std::vector<std::vector<Bytes>> packed;
    packed.reserve(step.nodes.size());
    for (const Node* node : step.nodes) packed.push_back(packed_by_node[node]);
    const StepContext context{graph_,          step.nodes,
                              packed,          step.reads,
                              step.writes,     *settings_.workspace,
                              settings_.pool,  &step_states_[steps.size()],
                              plan_.producers, &sizes_};
    TARE_ASSIGN(steps.emplace_back(), step.engine->Bind(context));
  }
  steps_ = std::move(steps);
  return {};
}

Status Executable::CheckInputExtents() const {
  for (size_t i = 0; i < graph_.inputs.size(); ++i) {
    Shape needed;
    for (const Size extent : graph_.values[graph_.inputs[i].value].extents) needed.push_back(extent.In(sizes_));
    if (needed == shape(graph_.inputs[i])) continue;
    return BadArgument("input ", i, " has shape ", shape(graph_.inputs[i]), ", but must have ", needed,
                       " to fit the model and its other inputs");
  }
  return graph_.sizes->CheckBounds(sizes_);
}

Status Executable::InferShapes(std::span<const Shape> input_shapes) {
  for (size_t i = 0; i < input_shapes.size(); ++i) {
    TARE_TRY(input_shapes[i].CheckLimits().In("input ", i));
    Shape& shape = shapes_[graph_.inputs[i].value];
    if (input_shapes[i].rank() != shape.rank()) {
      return BadArgument("input ", i, " has shape ", input_shapes[i], ", but must have rank ", shape.rank());
    }
    shape = input_shapes[i];
  }
  graph_.sizes->Evaluate(input_shapes, sizes_);
  TARE_TRY(CheckInputExtents());
  for (const Node& node : graph_.nodes) {
    TARE_ASSIGN(const Shape shape, InferShape(node, shapes_, sizes_));
    for (ValueId id : node.outputs) {
      if (shape.rank() != shapes_[id].rank())
        return BadModel(node, " gives shape ", shape, ", not the rank it declares");
      shapes_[id] = shape;
    }
  }
  TARE_TRY(graph_.sizes->CheckRequirements(sizes_));
  for (const State& state : graph_.states) {
    if (shapes_[state.after] == shapes_[state.before]) continue;
    return BadArgument("a state of shape ", shapes_[state.before], " cannot become ", shapes_[state.after]);
  }
  if (const uint64_t needed = PeakRunMemory(graph_, plan_, shapes_); needed > settings_.max_run_bytes) {
    return Unsupported("a run at these shapes needs ", needed, " bytes, past the limit of ", settings_.max_run_bytes);
  }
  return {};
}

// The arena holds values between steps, then staged ports, then the scratch that all steps share.
Status Executable::PrepareSteps() {
  uint64_t size = layout_.Place(graph_.values, shapes_, offsets_);
  size_t position = 0;
  for (const std::vector<Port>* ports : {&graph_.inputs, &graph_.outputs}) {
    for (const Port& port : *ports) {
      stagings_[position++] = {.offset = size};
      size += RoundUp(byte_size(port), kAlignment);
    }
  }
  scratch_offset_ = size;
  for (const auto& [staging, engine, node, value] : port_operands_)
    stagings_[staging].is_read_past_end |= engine->ReadsPastEnd(graph_, *node, value, shapes_);

  Workspace& workspace = *settings_.workspace;
  const MutexLock guard(workspace.mutex);
  if (steps_.size() != plan_.steps.size()) TARE_TRY(BindSteps());
  for (size_t i = 0; i < steps_.size(); ++i) {
    TARE_ASSIGN(const size_t scratch, steps_[i]->Reshape(shapes_).In("from ", *plan_.steps[i].nodes[0]));
    size = std::max(size, scratch_offset_ + scratch);
  }
  if (workspace.arena.data() == nullptr || workspace.arena.size() < size) {
    TARE_ASSIGN(workspace.arena, Block::Allocate(size, Block::Use::kSparse));
  }
  return {};
}

Status Executable::Reshape(std::span<const Shape> input_shapes) {
  if (input_shapes.size() != graph_.inputs.size()) {
    is_shaped_ = false;
    return BadArgument("the model takes ", graph_.inputs.size(), " input(s), but got ", input_shapes.size());
  }
  const auto current_shape = [this](const Port& port) -> const Shape& { return shape(port); };
  if (is_shaped_ && std::ranges::equal(input_shapes, graph_.inputs, {}, {}, current_shape)) return {};
  is_shaped_ = false;
  moved_ = true;
  TARE_TRY(CatchOutOfMemory([&] {
    TARE_TRY(InferShapes(input_shapes));
    return PrepareSteps();
  }));
  is_shaped_ = true;
  return {};
}

std::byte* Executable::Place(const Port& port, const Staging& staging, const void* buffer) {
  const size_t element = ElementSize(graph_.values[port.value].type);
  const bool usable = !staging.is_read_past_end && buffer != nullptr && byte_size(port) != 0 &&
                      reinterpret_cast<uintptr_t>(buffer) % element == 0;
  std::byte* place = usable ? static_cast<std::byte*>(const_cast<void*>(buffer)) : arena_at_last_run_ + staging.offset;
  std::byte*& address = addresses_[plan_.storage[port.value]];
  moved_ |= address != place;
  return address = place;
}

Status Executable::Run(std::span<const void* const> inputs, std::span<void* const> outputs) {
  if (!is_shaped_) return BadArgument("the model has no valid input shapes yet");
  if (inputs.size() != graph_.inputs.size() || outputs.size() != graph_.outputs.size()) {
    return BadArgument("the model needs ", graph_.inputs.size(), " input and ", graph_.outputs.size(),
                       " output buffer(s)");
  }
  const MutexLock guard(settings_.workspace->mutex);
  std::byte* arena = settings_.workspace->arena.data();
  moved_ |= std::exchange(arena_at_last_run_, arena) != arena;

  for (size_t i = 0; i < inputs.size(); ++i) {
    std::byte* place = Place(graph_.inputs[i], stagings_[i], inputs[i]);
    if (place != inputs[i]) std::copy_n(static_cast<const std::byte*>(inputs[i]), byte_size(graph_.inputs[i]), place);
  }
  for (size_t i = 0; i < outputs.size(); ++i) Place(graph_.outputs[i], stagings_[inputs.size() + i], outputs[i]);
  for (size_t id = 0; moved_ && id < addresses_.size(); ++id) {
    const ValueId storage = plan_.storage[id];
    addresses_[id] = outside_arena_[storage] ? addresses_[storage] : arena + offsets_[storage];
  }

  for (size_t i = 0; i < steps_.size(); ++i) {
    if (on_run_progress && !on_run_progress(i, steps_.size())) return {Code::kCancelled, "the run was cancelled"};
    using Clock = std::chrono::steady_clock;
    const Clock::time_point start = settings_.profile ? Clock::now() : Clock::time_point();
    if (const Status status = steps_[i]->Run(addresses_, arena + scratch_offset_, moved_); !status.ok()) {
      return status.In(*plan_.steps[i].nodes[0]);
    }
    if (settings_.profile) step_times_[i] = Clock::now() - start;
  }
  moved_ = false;
  for (const StateBuffer& state : states_) state.Commit();

  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::byte* place = addresses_[graph_.outputs[i].value];
    if (place != outputs[i]) std::copy_n(place, byte_size(graph_.outputs[i]), static_cast<std::byte*>(outputs[i]));
  }
  return {};
}

}  // namespace tare
