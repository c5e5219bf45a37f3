#pragma once

// The regular expressions that cut text into words.

#include <string>
#include <string_view>

#include "runtime/huggingface/vocabulary.h"

namespace tare::hf {

inline constexpr std::string_view kGpt2Pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

// Adds a step, with its pattern turned from Oniguruma's syntax, which tokenizer.json uses, into PCRE2's. Refuses what
// means another thing in each.
Status AddSplitStep(Vocabulary::SplitStep step, Vocabulary& vocabulary);

// A vocabulary without tokens that splits as GGUF's `tokenizer.ggml.pre` says. It has start token 0 if texts begin with
// one by default.
Result<Vocabulary> NamedSplitting(std::string_view name);

}  // namespace tare::hf
