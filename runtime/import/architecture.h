#pragma once

// A decoder's hyperparameters: what the shapes of its tensors do not tell.

#include <functional>
#include <optional>

#include "runtime/import/rope.h"

namespace tare::importer {

struct Family;

// Whether a layer, counted from 0, has some property.
using LayerSet = std::function<bool(size_t layer)>;

inline LayerSet AllLayers(bool have_it) {
  return [have_it](size_t) { return have_it; };
}
// The last layer of each `period` lacks it.
inline LayerSet AllButEvery(size_t period) {
  return [period](size_t layer) { return period == 0 || (layer + 1) % period != 0; };
}
inline LayerSet ListedLayers(std::vector<bool> have_it) {
  return [listed = std::move(have_it)](size_t layer) { return layer < listed.size() && listed[layer]; };
}

struct Architecture {
  const Family* family = nullptr;
  uint32_t layers = 0;  // 0: as many as have tensors
  uint32_t heads = 0;
  uint32_t kv_heads = 0;   // needed only to split a fused QKV matrix
  uint32_t head_size = 0;  // 0: not stated
  uint32_t context_limit = 0;
  float norm_epsilon = 0;
  std::optional<bool> tied;  // the embedding is lm_head too. If unset, it is when there is no lm_head

  Rope rope;
  std::optional<Rope> sliding_rope;  // if sliding layers have their own
  LayerSet uses_rope = AllLayers(true);
  bool interleaved_rope = false;  // neighbours in a head rotate together, and not its halves

  uint32_t window = 0;  // how many keys a token sees in a sliding layer
  LayerSet slides = AllLayers(false);
  double score_divisor = 0;  // attention's scores are divided by its root. 0: the head size

  bool scales_embedding = false;  // by the root of its width
  bool norms_add_one = false;     // to their weights
  uint32_t experts_per_token = 0;
  bool normalize_expert_weights = false;
};

}  // namespace tare::importer
