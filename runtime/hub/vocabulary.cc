#include "runtime/hub/vocabulary.h"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>

namespace tare::hub {
namespace {

using schema::text::ChatFormat;
using schema::text::Merge;

// Visible bytes stand for themselves, and the others take the code points from 256 on, in order.
class ByteAlphabet {
 public:
  ByteAlphabet() {
    bytes_.fill(-1);
    for (int byte = 0, next = 256; byte < 256; ++byte) {
      const bool visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
      bytes_[visible ? byte : next++] = byte;
    }
  }

  // None if the token has other characters, and so can never come of merging bytes.
  std::optional<std::string> Decode(std::string_view token) const {
    std::string decoded;
    for (size_t i = 0; i < token.size(); ++i) {
      size_t code_point = static_cast<uint8_t>(token[i]);
      if (code_point >= 0x80) {
        if (code_point < 0xC2 || ++i == token.size()) return std::nullopt;
        code_point = (code_point - 0xC0) << 6 | (token[i] & 0x3F);
      }
      if (code_point >= bytes_.size() || bytes_[code_point] < 0) return std::nullopt;
      decoded += static_cast<char>(bytes_[code_point]);
    }
    return decoded;
  }

 private:
  std::array<int, 324> bytes_;  // by code point
};

// Finds tokens by spelling. Open addressing takes a tenth of the memory of a node for each.
class TokenIndex {
 public:
  explicit TokenIndex(const std::vector<std::string>& tokens)
      : tokens_(tokens), slots_(std::bit_ceil(2 * tokens.size() + 1), -1) {
    for (size_t id = 0; id < tokens.size(); ++id) {
      if (int32_t& slot = slots_[SlotOf(tokens[id])]; slot < 0) slot = static_cast<int32_t>(id);
    }
  }

  // -1 if there is none.
  int32_t Find(std::string_view token) const { return slots_[SlotOf(token)]; }

 private:
  size_t SlotOf(std::string_view token) const {
    size_t slot = std::hash<std::string_view>()(token) & (slots_.size() - 1);
    while (slots_[slot] >= 0 && tokens_[slots_[slot]] != token) slot = (slot + 1) & (slots_.size() - 1);
    return slot;
  }

  const std::vector<std::string>& tokens_;
  std::vector<int32_t> slots_;
};

Result<std::vector<Merge>> ResolveMerges(const std::vector<std::string>& written, const TokenIndex& index) {
  std::vector<Merge> merges;
  for (const std::string& pair : written) {
    const size_t gap = pair.find(' ');
    if (gap == std::string::npos) return BadModel("the merge '", pair, "' is no pair");
    const std::string left = pair.substr(0, gap), right = pair.substr(gap + 1);
    const Merge merge(index.Find(left), index.Find(right), static_cast<int32_t>(merges.size()),
                      index.Find(left + right));
    if (std::min({merge.left(), merge.right(), merge.result()}) < 0) {
      return BadModel("the merge '", pair, "' needs a token that the vocabulary lacks");
    }
    merges.push_back(merge);
  }
  // Of equal pairs the last counts, so it goes where a search meets it first.
  std::ranges::sort(merges, {}, [](const Merge& m) { return std::tuple(m.left(), m.right(), -m.rank()); });
  return merges;
}

// Templates are recognized by the tokens they write. A model without one is judged by the tokens it has.
ChatFormat ChatFormatOf(const std::string& chat_template, const TokenIndex& index) {
  const auto uses = [&](const char* token) {
    return index.Find(token) >= 0 && (chat_template.empty() || chat_template.find(token) != std::string::npos);
  };
  if (uses("<|im_start|>") && uses("<|im_end|>") && !uses("<|im_sep|>")) return ChatFormat::ChatMl;
  return uses("<|start_header_id|>") && uses("<|eot_id|>") ? ChatFormat::Llama3 : ChatFormat::None;
}

// The text as Jinja would print it, or none if it is not all one literal. Outside a literal, `quote` is 0.
std::optional<std::string> Unescape(std::string_view written, char quote) {
  if (quote == 0) {
    const bool has_code = written.find("{{") != std::string::npos || written.find("{%") != std::string::npos;
    return has_code ? std::nullopt : std::optional(std::string(written));
  }
  std::string text;
  for (size_t i = 0; i < written.size(); ++i) {
    if (written[i] == quote) return std::nullopt;
    const bool is_escaped = written[i] == '\\';
    if (is_escaped) ++i;
    if (i < written.size()) text += is_escaped && written[i] == 'n' ? '\n' : written[i];
  }
  return text;
}

// The system message that a ChatML template spells out in full, if there is one.
std::string DefaultSystemPrompt(std::string_view chat_template) {
  for (const std::string_view opening : {"<|im_start|>system\n", "<|im_start|>system\\n"}) {
    for (size_t at = 0; (at = chat_template.find(opening, at)) != std::string::npos;) {
      const char before = at == 0 ? ' ' : chat_template[at - 1];
      at += opening.size();
      const std::string_view written = chat_template.substr(at, chat_template.find("<|im_end|>", at) - at);
      if (auto prompt = Unescape(written, before == '"' || before == '\'' ? before : 0)) return *std::move(prompt);
    }
  }
  return {};
}

}  // namespace

Result<SharedBytes> Vocabulary::Serialize(uint32_t context_limit) const {
  if (tokens.empty()) return BadModel("there are no tokens");
  std::vector<bool> is_added(tokens.size());
  for (const schema::text::AddedToken& token : added) is_added[token.id()] = true;

  const ByteAlphabet alphabet;
  std::string spellings;
  std::vector<uint32_t> ends;
  std::vector<int32_t> byte_tokens(256, unknown_token), words;
  for (int32_t id = 0; id < std::ssize(tokens); ++id) {
    const std::optional<std::string> bytes = is_added[id] ? std::nullopt : alphabet.Decode(tokens[id]);
    spellings += bytes.value_or(tokens[id]);
    ends.push_back(spellings.size());
    if (bytes && bytes->size() == 1) byte_tokens[static_cast<uint8_t>(bytes->front())] = id;
    if (bytes && whole_words) words.push_back(id);
  }
  std::ranges::sort(words, {}, [&](int32_t id) {
    return std::string_view(spellings.data(), ends[id]).substr(id == 0 ? 0 : ends[id - 1]);
  });

  const TokenIndex index(tokens);
  TARE_ASSIGN(const std::vector<Merge> resolved, ResolveMerges(merges, index));
  const ChatFormat chat = ChatFormatOf(chat_template, index);
  std::vector<int32_t> stops = stop_tokens;
  for (const char* ending : {"<|endoftext|>", "<|end_of_text|>", "<|im_end|>", "<|eot_id|>", "<|eom_id|>"}) {
    if (index.Find(ending) >= 0) stops.push_back(index.Find(ending));
  }

  const auto builder = std::make_shared<flatbuffers::FlatBufferBuilder>();
  const std::vector<uint8_t> spelling_bytes(spellings.begin(), spellings.end());
  builder->Finish(schema::text::CreateTokenizerDirect(*builder, &spelling_bytes, &ends, &byte_tokens, &resolved, &added,
                                                      &words, splitter, nfc, start_token, &stops, chat,
                                                      DefaultSystemPrompt(chat_template).c_str(), context_limit));
  return SharedBytes{std::as_bytes(std::span(builder->GetBufferPointer(), builder->GetSize())), builder};
}

}  // namespace tare::hub
