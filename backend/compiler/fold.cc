#include <set>

#include "backend/base/cpu.h"
#include "backend/compiler/compile.h"
#include "backend/compiler/constants.h"
#include "backend/graph/editor.h"
#include "backend/graph/structure.h"

namespace tare {
namespace {

// Raise this when a change to an operator alters what it computes.
constexpr uint32_t kFoldVersion = 1;
// Keeps the pass linear, since recipes do not share nodes.
constexpr size_t kMostRecipeNodes = 256;
// Storing a broadcast would cost more than making it.
constexpr uint64_t kAlwaysStoredBytes = 64 << 10;
constexpr uint64_t kMostGrowth = 8;

// These move, compare or round correctly, whatever the CPU.
bool IsExact(const Graph& graph, const Node& node) {
  using enum Op;
  constexpr Op kMoves[] = {kCopy,   kReshape,     kTranspose,   kSlice,     kPad,       kConcat,
                           kView,   kStridedCopy, kStridedView, kTake,      kPut,       kWrapIndex,
                           kRange,  kSelect,      kCast,        kEqual,     kLess,      kLessOrEqual,
                           kBitAnd, kBitOr,       kBitXor,      kShiftLeft, kShiftRight};
  constexpr Op kArithmetic[] = {kAbs,      kNegate,   kCeil,   kFloor,   kTrunc,   kRound, kAdd,
                                kSubtract, kMultiply, kDivide, kMinimum, kMaximum, kClamp};
  if (std::ranges::count(kMoves, node.op) != 0) return true;
  const DataType type = graph.output(node).type;
  return std::ranges::count(kArithmetic, node.op) != 0 &&
         (type == DataType::kFp32 || type == DataType::kInt32 || type == DataType::kInt64);
}

Result<Block> Compute(Graph graph, std::span<const SharedBytes> inputs, uint64_t max_run_bytes) {
  for (size_t i = 0; i < inputs.size(); ++i) graph.constants[i].source = std::make_shared<MemorySource>(inputs[i]);
  TARE_ASSIGN(const auto executable,
              Compile(std::move(graph), {.max_run_bytes = max_run_bytes, .fuse = false, .fold = false}));
  TARE_TRY(executable->Reshape({}));
  TARE_ASSIGN(Block result, Block::Allocate(executable->byte_size(executable->graph().outputs[0])));
  void* const output = result.data();
  TARE_TRY(executable->Run({}, {&output, 1}));
  return result;
}

class Folder {
 public:
  Folder(Graph& graph, uint64_t max_run_bytes)
      : graph_(graph), max_run_bytes_(max_run_bytes), makers_(graph.values.size()) {
    const auto is_fixed = [&](ValueId id) { return graph.values[id].is_constant() || makers_[id] != nullptr; };
    for (const Node& node : graph.nodes) {
      if (std::ranges::all_of(node.inputs, is_fixed) && IsFoldable(graph, node)) makers_[node.outputs[0]] = &node;
    }
  }

  // From the end, so that each constant is folded as late in the dataflow as it pays.
  void Run() {
    std::vector<bool> is_read(graph_.values.size());
    std::vector<bool> is_filter(graph_.values.size());  // a convolution takes constant ones only, however large
    ForEachResult(graph_, [&](ValueId id) { is_read[id] = true; });
    std::vector<std::pair<ValueId, Constant>> folded;
    for (auto node = graph_.nodes.rbegin(); node != graph_.nodes.rend(); ++node) {
      const ValueId output = node->outputs[0];
      if (makers_[output] != nullptr && !is_read[output]) continue;
      if (std::optional<Constant> constant =
              makers_[output] != nullptr ? TryFolding(output, is_filter[output]) : std::nullopt) {
        folded.emplace_back(output, *std::move(constant));
      } else {
        for (const ValueId id : node->inputs) is_read[id] = true;
        if (node->op == Op::kConv || node->op == Op::kDepthwiseConv) is_filter[node->inputs[1]] = true;
      }
    }
    for (auto& [id, constant] : folded) {
      graph_.values[id].shape = DeclaredShape(graph_.values[id].extents);
      graph_.values[id].data = graph_.AddConstant(std::move(constant));
    }
    std::erase_if(graph_.nodes, [&](const Node& node) { return graph_.output(node).is_constant(); });
    RemoveDeadNodes(graph_);
  }

 private:
  // In execution order. Empty if there are too many.
  std::set<const Node*> NodesBehind(ValueId id) const {
    std::set<const Node*> nodes;
    for (std::vector<ValueId> open = {id}; !open.empty();) {
      const Node* node = makers_[open.back()];
      open.pop_back();
      if (node == nullptr || !nodes.insert(node).second) continue;
      if (nodes.size() > kMostRecipeNodes) return {};
      std::ranges::copy(node->inputs, std::back_inserter(open));
    }
    return nodes;
  }

  // A graph of those nodes alone, whose constants are the recipe's inputs.
  Graph Extract(const std::set<const Node*>& nodes, Recipe& recipe) const {
    Graph part;
    std::map<ValueId, ValueId> ids;
    const auto adopt = [&](ValueId& id) {
      const auto [known, is_new] = ids.try_emplace(id, part.values.size());
      if (is_new) {
        Value& value = part.values.emplace_back(graph_.values[id]);
        value.shape = DeclaredShape(value.extents);
        for (std::optional<ConstantSlice>* slice : {&value.data, &value.quantization.scales}) {
          if (!*slice) continue;
          recipe.inputs.push_back(**slice);
          *slice = part.AddConstant({.name = graph_.name(**slice), .size = (*slice)->size});
        }
      }
      id = known->second;
    };
    for (const Node* original : nodes) {
      Node& node = part.nodes.emplace_back(*original);
      std::ranges::for_each(node.inputs, adopt);
      adopt(node.outputs[0]);
    }
    part.outputs.push_back({.value = part.nodes.back().outputs[0]});
    return part;
  }

  std::optional<Constant> TryFolding(ValueId id, bool is_filter) const {
    const Shape shape = DeclaredShape(graph_.values[id].extents);
    const std::set<const Node*> nodes = NodesBehind(id);
    if (nodes.empty() || !shape.CheckLimits().ok() || shape.element_count() == 0) return std::nullopt;
    auto recipe = std::make_shared<Recipe>();
    const Graph part = Extract(nodes, *recipe);
    uint64_t source_bytes = 0;
    for (const ConstantSlice& input : recipe->inputs) source_bytes += input.size;
    const uint64_t bytes = ByteSize(graph_.values[id].type, shape);
    if (!is_filter && bytes > std::max(kAlwaysStoredBytes, kMostGrowth * source_bytes)) return std::nullopt;

    recipe->is_exact = std::ranges::all_of(part.nodes, [&](const Node& node) { return IsExact(part, node); });
    Fingerprint steps = FingerprintStructure(part).Add(kFoldVersion);
    recipe->steps = (recipe->is_exact ? steps : steps.Add(HostCpu().identity)).Finish();
    recipe->compute = [part, limit = max_run_bytes_](std::span<const SharedBytes> inputs) {
      return Compute(part, inputs, limit);
    };
    return Constant{
        .name = Concat("folded ", *makers_[id]), .size = bytes, .is_generated = true, .recipe = std::move(recipe)};
  }

  Graph& graph_;
  const uint64_t max_run_bytes_;
  std::vector<const Node*> makers_;  // for each value: its producer, if constants alone decide it
};

}  // namespace

void FoldConstants(Graph& graph, uint64_t max_run_bytes) { Folder(graph, max_run_bytes).Run(); }

}  // namespace tare
