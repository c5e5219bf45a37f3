#include "runtime/huggingface/split_patterns.h"

#include <array>
#include <cctype>

namespace tare::hf {
namespace {

constexpr std::string_view kLlama3Pattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kQwen2Pattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kQwen35Pattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+)"
    R"(|\s+(?!\S)|\s+)";
constexpr std::string_view kTekkenPattern =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*)"
    R"(|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kGpt4oPattern =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

struct Splitting {
  std::string_view names;  // with a space before and after each
  std::array<std::string_view, 4> patterns;
  bool nfc = false, whole_words = false, starts = false;
};

constexpr Splitting kSplittings[] = {
    // llama.cpp's, for a file that names none.
    {" default ", {R"([\p{P}$+<=>^~|]+)", kGpt2Pattern, R"(\p{N}+)", "[0-9][0-9][0-9]"}},
    {" gpt-2 phi-2 jina-es jina-de gigachat jina-v2-es jina-v2-de a.x-4.0 mellum exaone4 mpt olmo jais trillion "
     "granite-docling ",
     {kGpt2Pattern}},
    {" smollm starcoder refact command-r codeshell exaone minerva-7b mellum2 ", {R"(\p{N})", kGpt2Pattern}},
    {.names = " llama3 llama-v3 llama-bpe falcon3 falcon-h1 midm-2.0 lfm2 ",
     .patterns = {kLlama3Pattern},
     .whole_words = true,
     .starts = true},
    {.names = " glm4 glm5 ", .patterns = {kLlama3Pattern}, .whole_words = true},
    {" smaug-bpe dbrx chatglm-bpe ", {kLlama3Pattern}},
    {.names = " qwen2 deepseek-r1-qwen ", .patterns = {kQwen2Pattern}, .nfc = true},
    {" kormo f2llmv2 domyn-edge megrez stablelm2 hunyuan solar-open ", {kQwen2Pattern}},
    {.names = " qwen35 ", .patterns = {kQwen35Pattern}, .nfc = true},
    {.names = " tekken pixtral ", .patterns = {kTekkenPattern}, .whole_words = true, .starts = true},
    {" gpt-4o llama4 kanana2 talkie minimax-m2 ", {kGpt4oPattern}},
};

Result<std::string> ToPcre2(std::string_view pattern) {
  std::string result;
  bool in_class = false;
  for (size_t at = 0; at < pattern.size(); ++at) {
    const std::string_view pair = pattern.substr(at, 2);
    bool differs = in_class ? pair[0] == '[' || pair == "&&" : pair == "(*";
    // A count with a plus repeats in Oniguruma, and is possessive in PCRE2.
    differs |=
        pair == "}+" && at > 0 && (std::isdigit(static_cast<uint8_t>(pattern[at - 1])) != 0 || pattern[at - 1] == ',');
    if (pair[0] != '\\' || pair.size() < 2) {
      in_class = pair[0] == '[' || (in_class && pair[0] != ']');
      result += pair[0];
    } else if (++at; pair == "\\s" || pair == "\\S") {
      // PCRE2's \s takes in U+180E, which Unicode does not count as white space.
      result += pair == "\\s" ? "\\p{White_Space}" : "\\P{White_Space}";
    } else if (pair == "\\u") {
      result += Concat("\\x{", pattern.substr(at + 1, 4), "}");
      at += 4;
    } else {
      differs = std::isalnum(static_cast<uint8_t>(pair[1])) != 0 && pair.find_first_of("pPrntfdDx") != 1;
      result += pair;
    }
    if (differs) return Unsupported("the tokenizer's pattern has '", pair, "', which Tare would read otherwise");
  }
  return result;
}

}  // namespace

Status AddSplitStep(Vocabulary::SplitStep step, Vocabulary& vocabulary) {
  TARE_ASSIGN(step.pattern, ToPcre2(step.pattern));
  vocabulary.split_steps.push_back(std::move(step));
  return {};
}

Result<Vocabulary> NamedSplitting(std::string_view name) {
  for (const Splitting& known : kSplittings) {
    if (known.names.find(Concat(" ", name, " ")) == std::string_view::npos) continue;
    Vocabulary vocabulary{.nfc = known.nfc, .whole_words = known.whole_words, .start_token = known.starts ? 0 : -1};
    for (const std::string_view pattern : known.patterns) {
      if (!pattern.empty()) TARE_TRY(AddSplitStep({std::string(pattern)}, vocabulary));
    }
    return vocabulary;
  }
  return Unsupported("the pre-tokenizer is '", name, "', whose pattern Tare does not know; ",
                     "import the model's Hugging Face folder, which holds the pattern itself");
}

}  // namespace tare::hf
