#pragma once

// How a language model's method is called, as told by its ports. T counts tokens, and V the vocabulary.

#include <span>

#include "backend/base/status.h"
#include "tare/tare.h"

namespace tare::text {

struct Signature {
  enum class Inputs {
    kImported,       // int32 tokens [T], their positions [T], and the rows to score [R]
    kFirstPosition,  // int64 tokens [1, T], and the position of the first [1]
    kPositions,      // int64 tokens [1, T], and their positions [T]
    kTokensOnly,     // int64 tokens [1, T]
  };
  enum class Rows {
    kChosen,  // logits [R, V]
    kLast,    // [1, V] or [1, 1, V]
    kAll,     // [1, T, V]
  };

  Inputs inputs = Inputs::kImported;
  Rows rows = Rows::kChosen;
  tare_type logit_type = TARE_FP32;
  size_t vocabulary = 0;
  size_t max_tokens = 0;      // in one run
  bool fixed_length = false;  // a run takes exactly that many, and they are more than one
};

Result<Signature> ReadSignature(std::span<const tare_port> inputs, std::span<const tare_port> outputs);

}  // namespace tare::text
