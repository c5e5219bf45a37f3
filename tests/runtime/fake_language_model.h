#pragma once

// Stands in for the sessions of tare.h, so that the text library's decoder meets every signature without an export
// of each. A row of logits depends on all the tokens that the session has seen up to it.

#include <map>
#include <span>
#include <string>
#include <vector>

#include "tare/tare.h"

namespace tare::test {

inline constexpr size_t kFakeVocabulary = 8;

// What a right decoder gives for the last `rows` tokens. The numbers are exact in every float type.
std::vector<float> FakeLogits(std::span<const int32_t> tokens, size_t rows);

}  // namespace tare::test

struct tare_model {  // NOLINT(readability-identifier-naming)
  enum class Positions { kNone, kFirst, kEach };
  enum class State { kNone, kKvCache, kRecurrent };

  Positions positions = Positions::kFirst;
  State state = State::kKvCache;
  size_t max_tokens = 5;
  bool dynamic = true;
  bool scores_all = false;
  tare_type logit_type = TARE_FP32;
  // By method: the elements of each output.
  std::map<std::string, std::vector<std::vector<int64_t>>> constants = {{"get_max_context_len", {{20}}}};

  mutable std::vector<size_t> batches;  // the tokens of each run
  mutable size_t resets = 0;
  mutable bool fail_next_run = false;  // after writing its state
};
