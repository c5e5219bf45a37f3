#include "runtime/huggingface/vocabulary.h"

#include <algorithm>
#include <cmath>

#include "runtime/huggingface/token_bytes.h"
#include "runtime/huggingface/token_index.h"

namespace tare::hf {
namespace {

namespace tables = schema::text;
using tables::Merge;

// The tokens that llama.cpp ends a generation at, whatever the file says.
constexpr std::string_view kEndTokens[] = {"<|endoftext|>",
                                           "<|end_of_text|>",
                                           "<|im_end|>",
                                           "<|eot_id|>",
                                           "<|eom_id|>",
                                           "<|eot|>",
                                           "<|return|>",
                                           "<|call|>",
                                           "<|calls|>",
                                           "<|flush|>",
                                           "<end_of_turn>",
                                           "<end_of_utterance>",
                                           "<eos>",
                                           "<turn|>",
                                           "<|tool_response>",
                                           "<EOT>",
                                           "_<EOT>",
                                           "[EOT]",
                                           "[EOS]",
                                           "[e~[",
                                           "<|ifm|im_end|>",
                                           "<｜end▁of▁sentence｜>",
                                           "<|fim_pad|>",
                                           "<fim-pad>",
                                           "<fim_pad>",
                                           "<|fim_repo|>",
                                           "<|repo_name|>",
                                           "<fim-repo>",
                                           "<REPO>",
                                           "<reponame>",
                                           "<|file_sep|>"};
// It ends at these too, but some vocabularies have them as ordinary text, so here they must be special.
constexpr std::string_view kEndTokensIfSpecial[] = {"</s>", "<PAD>", "[PAD]"};

class TableWriter {
 public:
  explicit TableWriter(const Vocabulary& vocabulary) : in_(vocabulary), index_(in_.tokens), added_(in_.tokens.size()) {
    for (const Vocabulary::Added& token : in_.added) added_[token.id] = &token;
    for (int32_t id = 0; id < std::ssize(in_.tokens); ++id) Spell(id);
  }

  Result<SharedBytes> Write(uint32_t context_limit) && {
    TARE_ASSIGN(std::vector<Merge> merges, in_.scores.empty() ? ListedMerges() : MergesByScore());
    // Text must never add up to a special token.
    std::erase_if(merges, [&](const Merge& merge) { return IsSpecial(merge.result()); });
    // Of equal pairs the last counts, so it goes where a search meets it first.
    std::ranges::sort(merges, {}, [](const Merge& m) { return std::tuple(m.left(), m.right(), -m.rank()); });
    std::ranges::sort(whole_words_, {}, [&](int32_t id) { return SpellingOf(id); });

    const auto builder = std::make_shared<flatbuffers::FlatBufferBuilder>();
    std::vector<tables::AddedToken> added;
    std::vector<flatbuffers::Offset<tables::AddedTokenRule>> rules;
    for (const Vocabulary::Added& token : in_.added) {
      added.emplace_back(token.id, token.special, token.normalized);
      const std::string& written = in_.tokens[token.id];
      if (written == SpellingOf(token.id) && !token.strips_left && !token.strips_right) continue;
      rules.push_back(tables::CreateAddedTokenRule(*builder, token.id, builder->CreateString(written),
                                                   token.strips_left, token.strips_right));
    }
    std::vector<flatbuffers::Offset<tables::SplitStep>> steps;
    steps.reserve(in_.split_steps.size());
    for (const auto& [pattern, behavior, invert] : in_.split_steps)
      steps.push_back(tables::CreateSplitStep(*builder, builder->CreateString(pattern), behavior, invert));
    std::vector<flatbuffers::Offset<tables::NamedToken>> named;
    named.reserve(in_.named_tokens.size());
    for (const auto& [name, spelling] : in_.named_tokens)
      named.push_back(tables::CreateNamedTokenDirect(*builder, name.c_str(), spelling.c_str()));
    const std::vector<int32_t> stops = StopTokens();
    const auto pieces = WriteSentencePiece(*builder);
    builder->Finish(tables::CreateTokenizerDirect(
        *builder, &spellings_, &ends_, &byte_tokens_, &merges, &added, &whole_words_, tables::Splitter::BySteps,
        in_.nfc, in_.start_token, &stops, FormatWithoutTemplate(), /*system_prompt=*/nullptr, context_limit, &steps,
        &rules, in_.space_prefix, pieces, in_.chat_template.c_str(), in_.tool_template.c_str(), &named));
    return SharedBytes{std::as_bytes(std::span(builder->GetBufferPointer(), builder->GetSize())), builder};
  }

 private:
  bool Has(std::string_view token) const { return index_.Find(token) >= 0; }
  bool IsSpecial(int32_t id) const { return id >= 0 && added_[id] != nullptr && added_[id]->special; }

  std::string_view SpellingOf(int32_t id) const {
    return std::string_view(reinterpret_cast<const char*>(spellings_.data()), ends_[id])
        .substr(id == 0 ? 0 : ends_[id - 1]);
  }

  void Spell(int32_t id) {
    const std::string& token = in_.tokens[id];
    std::string bytes = token;
    if (in_.sentence_piece) {
      const std::optional<uint8_t> byte = in_.sentence_piece->byte_fallback ? FallbackByte(token) : std::nullopt;
      bytes = byte ? std::string(1, static_cast<char>(*byte)) : WithPlainSpaces(token);
      if (byte) byte_tokens_[*byte] = id;
      if (const auto point = OnlyCodePoint(token); point && !IsSpecial(id)) characters_.emplace_back(*point, id);
    } else if (const auto decoded = added_[id] != nullptr ? std::nullopt : DecodeVisibleBytes(token)) {
      bytes = *decoded;
      if (bytes.size() == 1) byte_tokens_[static_cast<uint8_t>(bytes[0])] = id;
      if (in_.whole_words) whole_words_.push_back(id);
    }
    spellings_.insert(spellings_.end(), bytes.begin(), bytes.end());
    ends_.push_back(spellings_.size());
  }

  Result<std::vector<Merge>> ListedMerges() const {
    std::vector<Merge> merges;
    merges.reserve(in_.merges.size());
    for (const std::string& pair : in_.merges) {
      const size_t gap = pair.find(' ');
      if (gap == std::string::npos) return BadModel("the merge '", pair, "' is no pair");
      const std::string left = pair.substr(0, gap), right = pair.substr(gap + 1);
      const Merge& merge = merges.emplace_back(index_.Find(left), index_.Find(right),
                                               static_cast<int32_t>(merges.size()), index_.Find(left + right));
      if (std::min({merge.left(), merge.right(), merge.result()}) < 0) {
        return BadModel("the merge '", pair, "' needs a token that the vocabulary lacks");
      }
    }
    return merges;
  }

  // Equal scores get equal ranks, so that the leftmost pair wins.
  Result<std::vector<Merge>> MergesByScore() const {
    constexpr size_t kLongestMerged = 256;  // bounds the work, which is quadratic in a token's bytes
    if (in_.scores.size() != in_.tokens.size() ||
        std::ranges::any_of(in_.scores, [](double x) { return std::isnan(x); }))
      return BadModel("not every token has a score");
    std::vector<double> ranked = in_.scores;
    std::ranges::sort(ranked, std::greater());
    std::vector<Merge> merges;
    for (int32_t id = 0; id < std::ssize(in_.tokens); ++id) {
      const std::string_view token = in_.tokens[id];
      if (FallbackByte(token) || token.size() > kLongestMerged) continue;
      const auto rank = std::ranges::lower_bound(ranked, in_.scores[id], std::greater()) - ranked.begin();
      for (size_t cut = 1; cut < token.size(); ++cut) {
        const int32_t left = index_.Find(token.substr(0, cut)), right = left < 0 ? -1 : index_.Find(token.substr(cut));
        if (right >= 0) merges.emplace_back(left, right, static_cast<int32_t>(rank), id);
      }
    }
    return merges;
  }

  flatbuffers::Offset<tables::SentencePiece> WriteSentencePiece(flatbuffers::FlatBufferBuilder& builder) {
    if (!in_.sentence_piece) return {};
    std::ranges::stable_sort(characters_, {}, &tables::CharacterToken::code_point);
    return tables::CreateSentencePieceDirect(builder, &characters_, in_.sentence_piece->normalizes_spaces,
                                             in_.unknown_token, in_.sentence_piece->fuses_unknown);
  }

  std::vector<int32_t> StopTokens() const {
    std::vector<int32_t> stops = in_.stop_tokens;
    for (const std::string_view token : kEndTokens) stops.push_back(index_.Find(token));
    for (const std::string_view token : kEndTokensIfSpecial) {
      if (IsSpecial(index_.Find(token))) stops.push_back(index_.Find(token));
    }
    // In OpenAI's Harmony format and its kin, this one only parts a reply's messages.
    const bool is_harmony = (Has("<|return|>") || Has("<|flush|>")) && (Has("<|call|>") || Has("<|calls|>"));
    if (!is_harmony) stops.push_back(index_.Find("<|end|>"));
    std::erase(stops, -1);
    std::ranges::sort(stops);
    stops.erase(std::unique(stops.begin(), stops.end()), stops.end());
    return stops;
  }

  tables::ChatFormat FormatWithoutTemplate() const {
    if (!in_.chat_template.empty()) return tables::ChatFormat::None;
    if (Has("<|im_start|>") && Has("<|im_end|>") && !Has("<|im_sep|>")) return tables::ChatFormat::ChatMl;
    return Has("<|start_header_id|>") && Has("<|eot_id|>") ? tables::ChatFormat::Llama3 : tables::ChatFormat::None;
  }

  const Vocabulary& in_;
  const TokenIndex index_;
  std::vector<const Vocabulary::Added*> added_;  // by token
  std::vector<uint8_t> spellings_;
  std::vector<uint32_t> ends_;
  std::vector<int32_t> byte_tokens_ = std::vector<int32_t>(256, in_.sentence_piece ? -1 : in_.unknown_token);
  std::vector<int32_t> whole_words_;
  std::vector<tables::CharacterToken> characters_;
};

}  // namespace

int32_t Vocabulary::Find(std::string_view token) const {
  const auto found = std::ranges::find(tokens, token);
  return token.empty() || found == tokens.end() ? -1 : static_cast<int32_t>(found - tokens.begin());
}

void Vocabulary::Add(const std::string& token, const Added& how) {
  tokens.resize(std::max<size_t>(tokens.size(), how.id + 1));
  tokens[how.id] = token;
  const auto place = std::ranges::lower_bound(added, how.id, {}, &Added::id);
  if (place != added.end() && place->id == how.id) {
    *place = how;
  } else {
    added.insert(place, how);
  }
}

Result<SharedBytes> Vocabulary::Serialize(uint32_t context_limit) const {
  if (tokens.empty()) return BadModel("there are no tokens");
  return TableWriter(*this).Write(context_limit);
}

}  // namespace tare::hf
