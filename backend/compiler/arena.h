#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backend/compiler/plan.h"

namespace tare {

// Places the values that pass between steps in one block, reusing memory once its last reader has run.
class ArenaLayout {
 public:
  ArenaLayout() = default;
  // `elsewhere[id]` is true for the values that live in a caller's buffer or in the cache.
  ArenaLayout(const Plan& plan, const std::vector<bool>& elsewhere);

  // Sets `offsets` of the arena's values and returns its size. All spans are indexed by ValueId.
  uint64_t Place(std::span<const Value> values, std::span<const Shape> shapes, std::span<uint64_t> offsets) const;

 private:
  struct Lifetimes {
    std::vector<ValueId> born;
    std::vector<ValueId> last_read;
  };

  std::vector<Lifetimes> steps_;
};

// An estimate of the most memory that running the graph takes at once, apart from its inputs, state and weights.
uint64_t PeakRunMemory(const Graph& graph, const Plan& plan, std::span<const Shape> shapes);

}  // namespace tare
