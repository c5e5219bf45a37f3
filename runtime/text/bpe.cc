#include "runtime/text/bpe.h"

#include <queue>
#include <utility>

#include "backend/formats/flatbuffer.h"
#include "runtime/text/unicode.h"

namespace tare::text {
namespace {

using schema::text::CharacterToken;
using schema::text::Merge;
using Tables = schema::text::Tokenizer;

template <typename Struct>
std::span<const Struct> StructsIn(const flatbuffers::Vector<const Struct*>& stored) {
  return {reinterpret_cast<const Struct*>(stored.Data()), stored.size()};
}

const Merge* FindMerge(const Tables& tables, Token left, Token right) {
  const std::span<const Merge> merges = StructsIn(*tables.merges());
  const auto pair_of = [](const Merge& merge) { return std::pair(merge.left(), merge.right()); };
  const auto found = std::ranges::lower_bound(merges, std::pair(left, right), {}, pair_of);
  return found != merges.end() && pair_of(*found) == std::pair(left, right) ? &*found : nullptr;
}

// What a word is before any merge: a token for each byte, or with SentencePiece for each character.
std::vector<Token> Unmerged(const Tables& tables, std::string_view word) {
  std::vector<Token> tokens;
  const auto byte_token = [&](uint8_t byte) { return tables.byte_tokens()->Get(byte); };
  const schema::text::SentencePiece* pieces = tables.sentence_piece();
  if (pieces == nullptr) std::ranges::transform(word, std::back_inserter(tokens), byte_token);
  while (pieces != nullptr && !word.empty()) {
    const auto [code_point, size] = FirstCharacter(word);
    const std::string_view bytes = word.substr(0, size);
    word.remove_prefix(size);
    const std::span<const CharacterToken> characters = StructsIn(*pieces->characters());
    const auto found = std::ranges::lower_bound(characters, code_point, {}, &CharacterToken::code_point);
    if (found != characters.end() && found->code_point() == code_point) {
      tokens.push_back(found->id());
    } else if (std::ranges::all_of(bytes, [&](uint8_t byte) { return byte_token(byte) >= 0; })) {
      std::ranges::transform(bytes, std::back_inserter(tokens), byte_token);
    } else if (!pieces->fuses_unknown() || tokens.empty() || tokens.back() != pieces->unknown_token()) {
      tokens.push_back(pieces->unknown_token());
    }
  }
  std::erase_if(tokens, [](Token token) { return token < 0; });
  return tokens;
}

}  // namespace

std::string_view TokenBytesIn(const Tables& tables, Token token) {
  const auto& ends = *tables.ends();
  if (static_cast<uint32_t>(token) >= ends.size()) return {};
  const uint32_t begin = token == 0 ? 0 : ends[token - 1];
  return {reinterpret_cast<const char*>(tables.spellings()->data()) + begin, ends[token] - begin};
}

void AppendWord(const Tables& tables, std::string_view word, std::vector<Token>& tokens) {
  const auto spelling = [&](Token token) { return TokenBytesIn(tables, token); };
  const std::span whole_words(OrEmpty(tables.whole_words()).data(), OrEmpty(tables.whole_words()).size());
  const auto whole = std::ranges::lower_bound(whole_words, word, {}, spelling);
  if (whole != whole_words.end() && spelling(*whole) == word) return tokens.push_back(*whole);

  // A linked list, so that a long word takes n log n.
  struct Symbol {
    Token token;
    size_t previous, next;
  };
  constexpr size_t kMerged = SIZE_MAX;
  std::vector<Symbol> symbols;
  for (const Token token : Unmerged(tables, word)) symbols.push_back({token, symbols.size() - 1, symbols.size() + 1});
  const auto merge_at = [&](size_t at) {
    const bool has_pair = at < symbols.size() && symbols[at].next < symbols.size();
    return has_pair ? FindMerge(tables, symbols[at].token, symbols[symbols[at].next].token) : nullptr;
  };
  using Candidate = std::pair<int32_t, size_t>;  // rank, place
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
  const auto consider = [&](size_t at) {
    if (const Merge* merge = merge_at(at)) candidates.emplace(merge->rank(), at);
  };

  for (size_t at = 0; at < symbols.size(); ++at) consider(at);
  while (!candidates.empty()) {
    const auto [rank, at] = candidates.top();
    candidates.pop();
    const Merge* merge = merge_at(at);
    if (merge == nullptr || merge->rank() != rank) continue;  // a neighbour has changed since
    Symbol& symbol = symbols[at];
    symbol.token = merge->result();
    symbol.next = std::exchange(symbols[symbol.next].next, kMerged);
    if (symbol.next < symbols.size()) symbols[symbol.next].previous = at;
    consider(symbol.previous);
    consider(at);
  }
  for (size_t at = 0; at < symbols.size(); at = symbols[at].next) tokens.push_back(symbols[at].token);
}

}  // namespace tare::text
