#pragma once

#include <span>
#include <vector>

#include "runtime/text/signature.h"
#include "tare/tare.hpp"

namespace tare::text {

// One run of a language model's method: lays tokens out as its signature wants them, and takes fp32 logits back.
class ForwardPass {
 public:
  ForwardPass() = default;
  explicit ForwardPass(const Signature& signature) : signature_(signature) {}

  // `position` is that of the first token. `logits` has room for the rows of the last tokens: at least one, and only
  // one if the method gives no more.
  Status Run(Session& session, std::span<const int32_t> tokens, size_t position, std::span<float> logits);

 private:
  Status RunImported(Session& session, std::span<const int32_t> tokens, size_t position, std::span<float> logits);
  Status RunExported(Session& session, std::span<const int32_t> tokens, size_t position, std::span<float> logits);

  Signature signature_;
  // Buffers, kept so that a run need not allocate them.
  std::vector<int32_t> positions_, picks_;
  std::vector<int64_t> wide_tokens_, wide_positions_;
  std::vector<std::byte> output_;
};

}  // namespace tare::text
