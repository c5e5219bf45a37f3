#include "backend/compiler/state.h"

#include <numeric>
#include <utility>

#include "backend/graph/editor.h"

namespace tare {

std::vector<bool> FindUpdatesInPlace(const Graph& graph, std::span<const Node* const> producers,
                                     std::vector<bool>& in_place) {
  // Reading a view is reading its root. So is reading a quantized input, which is made only when it is used.
  std::vector<ValueId> roots(graph.values.size());
  std::iota(roots.begin(), roots.end(), 0);
  std::vector<const Node*> last_readers(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.inputs) last_readers[roots[id]] = &node;
    if (RenamesMemory(node.op) || graph.output(node).type == DataType::kQdint8)
      roots[node.outputs[0]] = roots[node.inputs[0]];
  }
  ForEachResult(graph, [&](ValueId id) { last_readers[roots[id]] = nullptr; });

  std::vector<bool> states;
  for (const State& state : graph.states) {
    std::vector<ValueId> versions;
    ValueId version = roots[state.after];
    for (const Node* put = producers[version]; put != nullptr && put->op == Op::kPut; put = producers[version]) {
      const ValueId older = roots[put->inputs[0]];
      if (last_readers[older] != put || roots[put->inputs[1]] == older || roots[put->inputs[2]] == older) break;
      versions.push_back(std::exchange(version, older));
    }
    states.push_back(version == state.before);
    for (const ValueId id : versions) in_place[id] = in_place[id] || states.back();
  }
  return states;
}

Status StateBuffer::Reset() {
  TARE_ASSIGN(Block fresh, Block::Allocate(size_, Block::Use::kSparse));
  KeepPagesSmall(fresh.bytes());
  TARE_ASSIGN(Block fresh_next, in_place_ ? Block() : Block::Allocate(size_, Block::Use::kSparse));
  // An exporter may store a KV cache's zeros, and writing those would make all of it resident.
  constexpr size_t kPage = 4096;
  for (size_t at = 0; at < initial_.size(); at += kPage) {
    const Bytes page = initial_.subspan(at, std::min(kPage, initial_.size() - at));
    const bool is_zero = page[0] == std::byte{0} && std::memcmp(page.data(), page.data() + 1, page.size() - 1) == 0;
    if (!is_zero) std::ranges::copy(page, fresh.data() + at);
  }
  current_ = std::move(fresh);
  next_ = std::move(fresh_next);
  return {};
}

void StateBuffer::Commit() const {
  if (!in_place_) std::ranges::copy(next_.bytes(), current_.data());
}

}  // namespace tare
