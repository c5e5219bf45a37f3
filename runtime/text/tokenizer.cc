#include "runtime/text/tokenizer.h"

#include <queue>
#include <utility>

#include "backend/formats/flatbuffer.h"
#include "runtime/text/unicode.h"

namespace tare::text {
namespace {

using schema::text::AddedToken;
using schema::text::Merge;

constexpr size_t kByteValues = 256;

std::span<const Merge> MergesIn(const schema::text::Tokenizer& tables) {
  return {reinterpret_cast<const Merge*>(tables.merges()->Data()), tables.merges()->size()};
}

}  // namespace

Result<Tokenizer> Tokenizer::Open(ModelBytes stored) {
  Tokenizer tokenizer;
  TARE_ASSIGN(tokenizer.tables_, VerifyFlatBuffer<schema::text::Tokenizer>(stored, "the tokenizer"));
  tokenizer.stored_ = std::move(stored);
  const schema::text::Tokenizer& tables = tokenizer.tables();
  const std::span ends(tables.ends()->data(), tables.ends()->size());
  if (tables.byte_tokens()->size() != kByteValues || ends.empty() || !std::ranges::is_sorted(ends) ||
      ends.back() > tables.spellings()->size()) {
    return BadModel("the tokenizer's tables do not fit each other");
  }
  TARE_ASSIGN(tokenizer.splitter_, Splitter::Make(tables.splitter()));

  tokenizer.added_.resize(kByteValues);
  for (const AddedToken* added : *tables.added()) {
    const std::string_view spelling = tokenizer.Spelling(added->id());
    if (spelling.empty() || !CheckUtf8(spelling).ok()) return BadModel("added token ", added->id(), " is no text");
    tokenizer.added_[static_cast<uint8_t>(spelling[0])].push_back(added);
  }
  for (std::vector<const AddedToken*>& list : tokenizer.added_) {
    std::ranges::stable_sort(list, std::greater(),
                             [&](const AddedToken* a) { return tokenizer.Spelling(a->id()).size(); });
  }
  return tokenizer;
}

std::string_view Tokenizer::Spelling(Token token) const {
  const auto& ends = *tables_->ends();
  if (static_cast<uint32_t>(token) >= ends.size()) return {};
  const uint32_t begin = token == 0 ? 0 : ends[token - 1];
  return {reinterpret_cast<const char*>(tables_->spellings()->data()) + begin, ends[token] - begin};
}

std::optional<Token> Tokenizer::FindAdded(std::string_view spelling) const {
  for (const AddedToken* added : *tables_->added()) {
    if (Spelling(added->id()) == spelling) return added->id();
  }
  return std::nullopt;
}

Status Tokenizer::Append(std::string_view text, Special special, std::vector<Token>& tokens) const {
  TARE_TRY(CheckUtf8(text));
  return AppendAround(/*normalized=*/false, text, special, tokens);
}

// Finds the added tokens of one kind, and passes the text between them on to the next stage.
Status Tokenizer::AppendAround(bool normalized, std::string_view text, Special special,
                               std::vector<Token>& tokens) const {
  const auto pass_on = [&](std::string_view between) -> Status {
    if (normalized) return splitter_.Split(between, [&](std::string_view word) { AppendWord(word, tokens); });
    if (!tables_->nfc()) return AppendAround(/*normalized=*/true, between, special, tokens);
    TARE_ASSIGN(const std::string composed, ToNfc(between));
    return AppendAround(/*normalized=*/true, composed, special, tokens);
  };
  size_t done = 0;
  for (size_t at = 0; at < text.size(); at = std::max(at + 1, done)) {
    for (const AddedToken* added : added_[static_cast<uint8_t>(text[at])]) {
      if (added->normalized() != normalized || (added->special() && special == Special::kAsText)) continue;
      if (!text.substr(at).starts_with(Spelling(added->id()))) continue;
      TARE_TRY(pass_on(text.substr(done, at - done)));
      tokens.push_back(added->id());
      done = at + Spelling(added->id()).size();
      break;
    }
  }
  return pass_on(text.substr(done));
}

const Merge* Tokenizer::FindMerge(Token left, Token right) const {
  const std::span<const Merge> merges = MergesIn(*tables_);
  const auto pair_of = [](const Merge& merge) { return std::pair(merge.left(), merge.right()); };
  const auto found = std::ranges::lower_bound(merges, std::pair(left, right), {}, pair_of);
  return found != merges.end() && pair_of(*found) == std::pair(left, right) ? &*found : nullptr;
}

void Tokenizer::AppendWord(std::string_view word, std::vector<Token>& tokens) const {
  const std::span whole_words(OrEmpty(tables_->whole_words()).data(), OrEmpty(tables_->whole_words()).size());
  const auto whole = std::ranges::lower_bound(whole_words, word, {}, [this](Token token) { return Spelling(token); });
  if (whole != whole_words.end() && Spelling(*whole) == word) return tokens.push_back(*whole);

  // A linked list, so that a long word takes n log n.
  struct Symbol {
    Token token;
    size_t previous, next;
  };
  constexpr size_t kMerged = SIZE_MAX;
  std::vector<Symbol> symbols;
  for (const uint8_t byte : word) {
    const Token token = tables_->byte_tokens()->Get(byte);
    if (token >= 0) symbols.push_back({token, symbols.size() - 1, symbols.size() + 1});
  }
  const auto merge_at = [&](size_t at) {
    const bool has_pair = at < symbols.size() && symbols[at].next < symbols.size();
    return has_pair ? FindMerge(symbols[at].token, symbols[symbols[at].next].token) : nullptr;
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
