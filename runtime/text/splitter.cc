#include "runtime/text/splitter.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "runtime/text/split_patterns.h"

namespace tare::text {
namespace {

// PCRE2's \s takes in U+180E, which Unicode and Hugging Face's tokenizers do not count as white space.
std::string WithUnicodeSpaces(std::string_view pattern) {
  std::string result;
  for (size_t i = 0; i < pattern.size(); ++i) {
    const std::string_view escape = pattern.substr(i, 2);
    if (escape == "\\s" || escape == "\\S") {
      result += pattern[++i] == 's' ? "\\p{White_Space}" : "\\P{White_Space}";
    } else {
      result += pattern[i];
    }
  }
  return result;
}

std::vector<std::string_view> PatternsOf(schema::text::Splitter kind) {
  using enum schema::text::Splitter;
  if (kind == Gpt2) return {kGpt2Pattern};
  if (kind == DigitsThenGpt2) return {"\\p{N}", kGpt2Pattern};
  if (kind == Llama3) return {kLlama3Pattern};
  if (kind == Qwen2) return {kQwen2Pattern};
  return {};
}

}  // namespace

struct Splitter::Pattern {
  std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code{nullptr, pcre2_code_free};
  std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match{pcre2_match_data_create(1, nullptr),
                                                                            pcre2_match_data_free};
};

Result<Splitter> Splitter::Make(schema::text::Splitter kind) {
  Splitter splitter;
  for (const std::string_view written : PatternsOf(kind)) {
    const std::string source = WithUnicodeSpaces(written);
    Pattern& pattern = *splitter.patterns_.emplace_back(std::make_shared<Pattern>());
    int error = 0;
    PCRE2_SIZE offset = 0;
    pattern.code.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(source.data()), source.size(), PCRE2_UTF | PCRE2_UCP,
                                     &error, &offset, nullptr));
    if (pattern.match == nullptr || error == PCRE2_ERROR_HEAP_FAILED) return OutOfMemory();
    if (pattern.code == nullptr) return Unsupported("the tokenizer needs PCRE2 10.40 or later, with Unicode support");
  }
  if (splitter.patterns_.empty())
    return Unsupported("the tokenizer splits words in a way that this Tare does not know");
  return splitter;
}

Status Splitter::SplitBy(size_t pattern, std::string_view text, const Sink& sink) const {
  if (text.empty()) return {};
  if (pattern == patterns_.size()) {
    sink(text);
    return {};
  }
  const auto& [code, match] = *patterns_[pattern];
  for (size_t at = 0; at < text.size();) {
    const int found = pcre2_match(code.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), at,
                                  PCRE2_NO_UTF_CHECK, match.get(), nullptr);
    if (found == PCRE2_ERROR_NOMATCH) return SplitBy(pattern + 1, text.substr(at), sink);
    if (found == PCRE2_ERROR_NOMEMORY) return OutOfMemory();
    if (found < 0) return Unsupported("the text has a run of millions of spaces, too long to split");
    const size_t begin = pcre2_get_ovector_pointer(match.get())[0], end = pcre2_get_ovector_pointer(match.get())[1];
    TARE_TRY(SplitBy(pattern + 1, text.substr(at, begin - at), sink));
    TARE_TRY(SplitBy(pattern + 1, text.substr(begin, end - begin), sink));
    at = end;
  }
  return {};
}

}  // namespace tare::text
