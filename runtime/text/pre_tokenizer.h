#pragma once

#include <tokenizer_generated.h>

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "backend/base/status.h"

namespace tare::text {

// Cuts text into words by regular expressions. BPE then merges within each word. Use from one thread at a time.
class PreTokenizer {
 public:
  using Sink = std::function<void(std::string_view word)>;

  static Result<PreTokenizer> Make(const schema::text::Tokenizer& tables);

  // Requires valid UTF-8.
  Status Split(std::string_view text, const Sink& sink) const { return SplitBy(0, text, sink); }

 private:
  struct Step;

  Status Add(std::string_view pattern, schema::text::SplitBehavior behavior, bool invert);
  Status SplitBy(size_t step, std::string_view text, const Sink& sink) const;

  std::vector<std::shared_ptr<Step>> steps_;  // each cuts the pieces that the one before left
};

}  // namespace tare::text
