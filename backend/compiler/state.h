#pragma once

// The buffers that a graph keeps between runs.

#include <span>
#include <vector>

#include "backend/base/block.h"
#include "backend/engines/step_state.h"
#include "backend/graph/graph.h"

namespace tare {

// For each state, whether its new contents can be written over the old: it is changed by kPut alone, and nothing reads
// a version after the next is made. Marks the outputs of those nodes in `in_place`, which is indexed by ValueId.
std::vector<bool> FindUpdatesInPlace(const Graph& graph, std::span<const Node* const> producers,
                                     std::vector<bool>& in_place);

// Pages that no run has written cost no memory, so a KV cache grows with the tokens in it.
class StateBuffer {
 public:
  // `initial` is empty for zeros, and must outlive this.
  StateBuffer(uint64_t size, Bytes initial, bool in_place) : size_(size), initial_(initial), in_place_(in_place) {}

  // Call before the first run. Moves the buffers.
  Status Reset() { return Fill(initial_); }
  Status Save(const StateWriter& write) const;
  // Moves the buffers.
  Status Restore(const StateReader& read);

  std::byte* before() const { return current_.data(); }
  std::byte* after() const { return in_place_ ? current_.data() : next_.data(); }
  // After a run that succeeded.
  void Commit() const;

  uint64_t size() const { return size_; }
  bool in_place() const { return in_place_; }

 private:
  Status Fill(Bytes contents);

  uint64_t size_;
  Bytes initial_;
  bool in_place_;
  Block current_, next_;
};

}  // namespace tare
