// Writes a graph's nodes in order, keeping an index of which node makes each value and how often each is read.
//
// Readers and passes both work through it. A pass is one sweep: every node is offered to a rule, which may look back
// along the dataflow as far as it likes and name a value to stand for the node's output. Nothing is edited in place and
// nothing is searched, so a sweep takes time in proportion to the nodes. What a rule leaves unread is dropped at the
// end.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <unordered_map>

#include "backend/graph/graph.h"

namespace tare {

class GraphEditor;

// Gives a value that equals the node's output, or nothing to keep the node. It also sees the nodes that it emits.
using RewriteRule = std::function<std::optional<ValueId>(GraphEditor&, const Node&)>;

// An error does not stop the calls that follow, which give harmless values. Finish reports the first.
class GraphEditor {
 public:
  // For a new graph, which has `sizes` and no nodes yet.
  explicit GraphEditor(Graph& graph) : graph_(graph) {}

  // One sweep over a validated graph with extents. Nodes that repeat an earlier one are merged with it.
  static Status Rewrite(Graph& graph, const RewriteRule& rule);

  Graph& graph() const { return graph_; }
  // Copies, since emitting moves the graph's values.
  Value value(ValueId id) const { return graph_.values[id]; }
  Extents extents(ValueId id) const { return graph_.values[id].extents; }
  DataType type(ValueId id) const { return graph_.values[id].type; }

  // Null for an input, a constant or a state. Stays valid while the editor lives.
  const Node* producer(ValueId id) const { return id < infos_.size() ? infos_[id].producer : nullptr; }
  const Node* producer(ValueId id, Op op) const {
    return producer(id) != nullptr && producer(id)->op == op ? producer(id) : nullptr;
  }
  // Counted when the sweep began, so use it to judge whether a rewrite pays, and never whether it is correct.
  bool has_one_reader(ValueId id) const { return id >= infos_.size() || infos_[id].readers <= 1; }
  // Whether it is a constant, or is computed from constants alone.
  bool is_fixed(ValueId id) const {
    return graph_.values[id].is_constant() || (id < infos_.size() && infos_[id].is_fixed);
  }

  // For an input, a state or a constant. Its extents are those of its shape, unless it has some.
  ValueId AddValue(Value value);
  // A constant of shape [1].
  ValueId Literal(double number, DataType type);
  ValueId Literal(int64_t number, DataType type);

  // The output is typed and quantized `like` this, or else like the first input.
  ValueId Emit(Op op, std::vector<ValueId> inputs, const Attributes& attributes = {}, const Value* like = nullptr,
               const Limits& limits = {});
  // For a node whose outputs are in the graph already.
  void Append(Node node);

  // What emitted nodes are called in messages.
  void set_number(uint32_t number) { number_ = number; }
  uint32_t number() const { return number_; }
  void MarkFused(ValueId id);

  void Fail(Status failure);
  const Status& status() const { return first_error_; }
  // Gives the graph its nodes, without those that nothing needs.
  Status Finish();

 private:
  struct ValueInfo {
    Node* producer = nullptr;
    uint32_t readers = 0;
    bool is_fixed = false;
  };

  ValueInfo& info(ValueId id);
  ValueId InternLiteral(DataType type, uint64_t bits);
  bool Admit(const Node& node);
  // Gives what stands for the node's first output.
  ValueId Offer(Node node);
  const Node* FindDuplicate(const Node& node, uint64_t hash) const;
  void Keep(Node node);

  Graph& graph_;
  const RewriteRule* rule_ = nullptr;
  std::deque<Node> nodes_;
  std::vector<ValueInfo> infos_;                                  // indexed by ValueId
  std::unordered_multimap<uint64_t, const Node*> nodes_by_hash_;  // by a hash of what they compute
  std::map<std::pair<DataType, uint64_t>, ValueId> literals_;
  uint32_t number_ = 0;
  Status first_error_;
};

// Gives a validated graph `sizes`, and its values extents, unless its reader has.
void InferExtents(Graph& graph);
// Makes an unknown of each dynamic axis of an input. Call in order of input.
void InferInputExtents(Graph& graph, size_t input);

// Whether the node's output could be a constant if its inputs were.
bool IsFoldable(const Graph& graph, const Node& node);

void RemoveDeadNodes(Graph& graph);
// Renumbers the values, without those that nothing names.
void RemoveDeadValues(Graph& graph);

// Calls `visit` on each id by which a graph's results leave it.
void ForEachResult(auto& graph, const auto& visit) {
  for (auto& port : graph.outputs) visit(port.value);
  for (auto& state : graph.states) visit(state.after);
}

}  // namespace tare
