#include "backend/compiler/state.h"

#include <numeric>
#include <utility>

#include "backend/graph/editor.h"

namespace tare {
namespace {

constexpr size_t kStatePageBytes = 4096;

template <typename Span>
Span StatePageAt(Span buffer, size_t at) {
  return buffer.subspan(at, std::min(kStatePageBytes, buffer.size() - at));
}

bool IsZeroPage(Bytes page) {
  return page[0] == std::byte{0} && std::memcmp(page.data(), page.data() + 1, page.size() - 1) == 0;
}

}  // namespace

std::vector<bool> FindUpdatesInPlace(const Graph& graph, std::span<const Node* const> producers,
                                     std::vector<bool>& in_place) {
  // Reading a view is reading its root. So is reading a quantized input, which is made only when it is used.
  std::vector<ValueId> roots(graph.values.size());
  std::iota(roots.begin(), roots.end(), 0);
  std::vector<const Node*> last_readers(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.inputs) last_readers[roots[id]] = &node;
    if (AliasesInput(node.op) || graph.output(node).type == DataType::kQdint8)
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

Status StateBuffer::Fill(Bytes contents) {
  TARE_ASSIGN(Block fresh, Block::Allocate(size_, Block::Use::kSparse));
  KeepPagesSmall(fresh.bytes());
  TARE_ASSIGN(Block fresh_next, in_place_ ? Block() : Block::Allocate(size_, Block::Use::kSparse));
  // An exporter may store a KV cache's zeros, and writing those would make all of it resident.
  for (size_t at = 0; at < contents.size(); at += kStatePageBytes) {
    if (const Bytes page = StatePageAt(contents, at); !IsZeroPage(page)) std::ranges::copy(page, fresh.data() + at);
  }
  current_ = std::move(fresh);
  next_ = std::move(fresh_next);
  return {};
}

// Each page that is not all zeros, after its offset. The buffer's size ends the list.
Status StateBuffer::Save(const StateWriter& write) const {
  for (uint64_t at = 0; at < size_; at += kStatePageBytes) {
    const Bytes page = StatePageAt(current_.bytes(), at);
    if (IsZeroPage(page)) continue;
    TARE_TRY(write(BytesOf(at)));
    TARE_TRY(write(page));
  }
  return write(BytesOf(size_));
}

Status StateBuffer::Restore(const StateReader& read) {
  TARE_TRY(Fill({}));
  while (true) {
    TARE_ASSIGN(const uint64_t at, ReadStateField<uint64_t>(read));
    if (at >= size_) return at == size_ ? Status() : DamagedState();
    TARE_TRY(read(StatePageAt(current_.bytes(), at)));
  }
}

void StateBuffer::Commit() const {
  if (!in_place_) std::ranges::copy(next_.bytes(), current_.data());
}

}  // namespace tare
