#include "runtime/text/pre_tokenizer.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>

#include "backend/formats/flatbuffer.h"
#include "runtime/huggingface/split_patterns.h"

namespace tare::text {
namespace {

using schema::text::SplitBehavior;

constexpr size_t kMaxSplitSteps = 32;

// A run of the text that a pattern matches, or one between two such runs.
struct Piece {
  size_t begin, end;
  bool is_match;
};

bool JoinsPrevious(SplitBehavior behavior, bool previous_is_match, bool is_match) {
  if (behavior == SplitBehavior::MergedWithPrevious) return is_match && !previous_is_match;
  if (behavior == SplitBehavior::MergedWithNext) return previous_is_match && !is_match;
  return behavior == SplitBehavior::Contiguous && is_match == previous_is_match;
}

}  // namespace

struct PreTokenizer::Step {
  // The pieces, end to end, are the text.
  Result<std::vector<Piece>> Cut(std::string_view text) const {
    std::vector<Piece> pieces;
    size_t done = 0;
    while (done < text.size()) {
      const int found = pcre2_match(code.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), done,
                                    PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY_ATSTART, match.get(), nullptr);
      if (found == PCRE2_ERROR_NOMATCH) break;
      if (found == PCRE2_ERROR_NOMEMORY) return OutOfMemory();
      if (found < 0) return Unsupported("the text has a run that is too long for the tokenizer's pattern to split");
      const size_t begin = pcre2_get_ovector_pointer(match.get())[0], end = pcre2_get_ovector_pointer(match.get())[1];
      if (begin < done || end < begin || end == done) return BadModel("the tokenizer's pattern moves backward");
      if (begin > done) pieces.push_back({done, begin, invert});
      pieces.push_back({begin, end, !invert});
      done = end;
    }
    if (done < text.size()) pieces.push_back({done, text.size(), invert});
    return pieces;
  }

  SplitBehavior behavior;
  bool invert;
  std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code{nullptr, pcre2_code_free};
  std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match{pcre2_match_data_create(1, nullptr),
                                                                            pcre2_match_data_free};
};

Result<PreTokenizer> PreTokenizer::Make(const schema::text::Tokenizer& tables) {
  PreTokenizer pre_tokenizer;
  if (tables.splitter() == schema::text::Splitter::BySteps) {
    for (const schema::text::SplitStep* step : OrEmpty(tables.split_steps()))
      TARE_TRY(pre_tokenizer.Add(TextOf(step->pattern()), step->behavior(), step->invert()));
    return pre_tokenizer;
  }
  constexpr std::array kNames = {"gpt-2", "smollm", "llama3", "qwen2"};  // in the order of the schema
  const auto kind = static_cast<size_t>(tables.splitter());
  if (kind >= kNames.size()) return Unsupported("the tokenizer splits words in a way that this Tare does not know");
  TARE_ASSIGN(const hf::Vocabulary named, hf::NamedSplitting(kNames[kind]));
  for (const auto& [pattern, behavior, invert] : named.split_steps)
    TARE_TRY(pre_tokenizer.Add(pattern, behavior, invert));
  return pre_tokenizer;
}

Status PreTokenizer::Add(std::string_view pattern, SplitBehavior behavior, bool invert) {
  if (steps_.size() == kMaxSplitSteps) return Unsupported("the tokenizer has more than ", kMaxSplitSteps, " patterns");
  if (behavior > SplitBehavior::MAX) return Unsupported("the tokenizer splits in a way that this Tare does not know");
  Step& step = *steps_.emplace_back(std::make_shared<Step>(Step{behavior, invert}));
  int error = 0;
  PCRE2_SIZE offset = 0;
  constexpr uint32_t kOptions = PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C;
  step.code.reset(
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.data()), pattern.size(), kOptions, &error, &offset, nullptr));
  if (step.match == nullptr || error == PCRE2_ERROR_HEAP_FAILED) return OutOfMemory();
  if (step.code != nullptr) return {};
  std::array<PCRE2_UCHAR, 256> reason{};
  pcre2_get_error_message(error, reason.data(), reason.size());
  return Unsupported("PCRE2, which must be 10.40 or later, refuses the tokenizer's pattern at byte ", offset, ": ",
                     reinterpret_cast<const char*>(reason.data()));
}

Status PreTokenizer::SplitBy(size_t step, std::string_view text, const Sink& sink) const {
  if (text.empty()) return {};
  if (step == steps_.size()) {
    sink(text);
    return {};
  }
  const SplitBehavior behavior = steps_[step]->behavior;
  TARE_ASSIGN(const std::vector<Piece> pieces, steps_[step]->Cut(text));
  for (size_t first = 0, last = 0; first < pieces.size(); first = ++last) {
    while (last + 1 < pieces.size() && JoinsPrevious(behavior, pieces[last].is_match, pieces[last + 1].is_match))
      ++last;
    if (behavior == SplitBehavior::Removed && pieces[first].is_match) continue;
    TARE_TRY(SplitBy(step + 1, text.substr(pieces[first].begin, pieces[last].end - pieces[first].begin), sink));
  }
  return {};
}

}  // namespace tare::text
