#pragma once

#include <vector>

#include "backend/engines/engine.h"
#include "backend/engines/xnnpack/provider.h"
#include "backend/engines/xnnpack/subgraph.h"

namespace tare::xnnpack {

// Serves a step's cache entries to XNNPACK, and can do nothing else.
// XNNPACK wants a pointer for every constant, so each node gets zeros at an address of its own, and is
// recognized by that address when XNNPACK asks for its packed weights.
class StoredWeights final : public Provider {
 public:
  Status MakePlaceholders(const StepContext& context);
  // `position` is the node's place in the step.
  WeightPointers PlaceholdersFor(size_t position, DataType weights) const;
  // Call once the runtime exists. Fails if XNNPACK kept any placeholder as weights, or packed anything else.
  Status FinishBinding(const StepContext& context);

  size_t LookUp(const void* weights) override;
  void* Reserve(size_t size) override;
  size_t Insert(const void* weights, size_t size) override;
  const void* Address(size_t handle) override { return uses_[handle].entry.data(); }
  void Alias(const void* copy, const void* original) override;

 private:
  struct Use {
    Bytes entry;
    const void* alias = nullptr;
    bool claimed = false;
    bool wrong_layout = false;
  };

  size_t PositionOf(const void* weights) const;

  std::vector<Use> uses_;  // per node
  bool saw_unknown_weights_ = false;

  // Needed only until FinishBinding.
  Block zeros_;
  Block discarded_;  // what operators that always pack made of the zeros
  std::vector<float> channel_scales_;
  std::vector<uint16_t> group_scales_;
};

}  // namespace tare::xnnpack
