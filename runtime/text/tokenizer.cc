#include "runtime/text/tokenizer.h"

#include <map>
#include <set>
#include <utility>

#include "backend/formats/flatbuffer.h"
#include "runtime/huggingface/vocabulary.h"
#include "runtime/text/unicode.h"

namespace tare::text {
namespace {

using hf::kSpaceMark;
using schema::text::SpacePrefix;

constexpr size_t kByteValues = 256;

std::string WithSpaceMarks(std::string_view text) {
  std::string marked;
  for (const char& byte : text) marked += byte == ' ' ? kSpaceMark : std::string_view(&byte, 1);
  return marked;
}

bool LooksLikeMarker(std::string_view token) {
  return (token.starts_with("<|") && token.ends_with("|>")) || (token.starts_with("<｜") && token.ends_with("｜>"));
}

}  // namespace

// One text on its way through the stages.
class Tokenizer::Encoder {
 public:
  // A part of the text, and for each of its bytes whether it is data.
  struct Run {
    std::string_view text;
    std::vector<bool>::const_iterator is_data;
    bool is_first = true;

    Run Part(size_t begin, size_t end) const {
      return {text.substr(begin, end - begin), is_data + static_cast<ptrdiff_t>(begin), is_first && begin == 0};
    }
    // How many bytes from the start are all data, or all not data.
    size_t UniformSize() const {
      return std::find(is_data, is_data + static_cast<ptrdiff_t>(text.size()), !*is_data) - is_data;
    }
  };

  // `guarded` says which added tokens may not be found in data.
  Encoder(const Tokenizer& tokenizer, bool Added::*guarded, std::vector<Token>& tokens)
      : tokenizer_(tokenizer), tables_(tokenizer.tables()), guarded_(guarded), tokens_(tokens) {}

  // Finds the added tokens of one kind, and passes the text between them on to the next stage.
  Status FindAdded(const Run& run, bool normalized) {
    const auto pass_on = [&](size_t begin, size_t end) {
      if (begin >= end) return Status();
      return normalized ? Split(run.Part(begin, end)) : Normalize(run.Part(begin, end));
    };
    size_t done = 0;
    for (size_t at = 0; at < run.text.size(); at = std::max(at + 1, done)) {
      const Added* added = LongestAt(run.Part(at, run.text.size()), normalized);
      if (added == nullptr) continue;
      TARE_TRY(pass_on(done, at - (added->strips_left ? TrailingSpaceBytes(run.text.substr(done, at - done)) : 0)));
      tokens_.push_back(added->id);
      done = at + added->written.size();
      if (added->strips_right) done += LeadingSpaceBytes(run.text.substr(done));
    }
    return pass_on(done, run.text.size());
  }

 private:
  // Narrows the sorted list down byte by byte. Those that end at a byte stand first.
  const Added* LongestAt(const Run& run, bool normalized) const {
    const Added* longest = nullptr;
    std::span<const Added> candidates = tokenizer_.added_;
    bool has_data = false;
    for (size_t i = 0; i < run.text.size() && !candidates.empty(); ++i) {
      const auto byte_of = [i](const Added& added) { return static_cast<uint8_t>(added.written[i]); };
      const auto byte = static_cast<uint8_t>(run.text[i]);
      candidates = {std::ranges::lower_bound(candidates, byte, {}, byte_of),
                    std::ranges::upper_bound(candidates, byte, {}, byte_of)};
      has_data = has_data || run.is_data[static_cast<ptrdiff_t>(i)];
      for (; !candidates.empty() && candidates[0].written.size() == i + 1; candidates = candidates.subspan(1)) {
        if (candidates[0].normalized == normalized && !(has_data && candidates[0].*guarded_)) longest = &candidates[0];
      }
    }
    return longest;
  }

  // Data and the rest are normalized apart, so that it stays known which is which.
  Status Normalize(const Run& run) {
    std::string text;
    std::vector<bool> is_data;
    for (Run rest = run; !rest.text.empty();) {
      const size_t size = rest.UniformSize();
      TARE_ASSIGN(const std::string part, tokenizer_.Normalize(rest.text.substr(0, size), /*starts=*/text.empty()));
      text += part;
      is_data.resize(text.size(), *rest.is_data);
      rest = rest.Part(size, rest.text.size());
    }
    return FindAdded({text, is_data.begin(), run.is_first}, /*normalized=*/true);
  }

  Status Split(const Run& run) {
    std::string text(run.text);
    if (tables_.nfc() && run.UniformSize() != text.size()) {  // a mark may now follow its letter
      TARE_ASSIGN(text, ToNfc(text));
    }
    const bool marks_spaces = tables_.sentence_piece() != nullptr;
    if (marks_spaces) text = WithSpaceMarks(text);
    const std::string_view space = marks_spaces ? kSpaceMark : " ";
    const SpacePrefix prefix = tables_.space_prefix();
    const bool wants_space =
        prefix == SpacePrefix::UnlessSpaced || (prefix == SpacePrefix::FirstUnspaced && run.is_first);
    if (wants_space && !text.starts_with(space)) text = Concat(space, text);
    return tokenizer_.pre_tokenizer_.Split(text, [&](std::string_view word) { AppendWord(tables_, word, tokens_); });
  }

  const Tokenizer& tokenizer_;
  const schema::text::Tokenizer& tables_;
  bool Added::*guarded_;
  std::vector<Token>& tokens_;
};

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
  TARE_ASSIGN(tokenizer.pre_tokenizer_, PreTokenizer::Make(tables));
  TARE_TRY(tokenizer.ListAddedTokens());
  return tokenizer;
}

Status Tokenizer::ListAddedTokens() {
  const std::set<Token> stops(OrEmpty(tables_->stop_tokens()).begin(), OrEmpty(tables_->stop_tokens()).end());
  std::map<Token, const schema::text::AddedTokenRule*> rules;
  for (const schema::text::AddedTokenRule* rule : OrEmpty(tables_->added_rules())) rules[rule->id()] = rule;
  for (const schema::text::AddedToken* stored : *tables_->added()) {
    const std::string_view spelling = TokenBytes(stored->id());
    const bool is_marker = stored->special() || LooksLikeMarker(spelling) || stops.contains(stored->id());
    Added added{std::string(spelling), stored->id(), stored->special(), is_marker, stored->normalized()};
    if (const auto rule = rules.find(added.id); rule != rules.end()) {
      added.written = TextOf(rule->second->written());
      added.strips_left = rule->second->strips_left();
      added.strips_right = rule->second->strips_right();
    }
    if (added.written.empty() || !CheckUtf8(added.written).ok())
      return BadModel("added token ", added.id, " is no text");
    if (added.normalized) {
      TARE_ASSIGN(added.written, Normalize(added.written, /*starts=*/true));
    }
    added_.push_back(std::move(added));
  }
  // Of two that are written alike, the one that stands later is found.
  std::ranges::sort(
      added_, [](const Added& a, const Added& b) { return std::tie(a.written, b.id) < std::tie(b.written, a.id); });
  return {};
}

Result<std::string> Tokenizer::Normalize(std::string_view text, bool starts) const {
  TARE_ASSIGN(std::string normal, tables_->nfc() ? ToNfc(text) : std::string(text));
  if (starts && tables_->space_prefix() == SpacePrefix::Always) normal.insert(0, kSpaceMark);
  const bool marks_spaces = tables_->sentence_piece() != nullptr && tables_->sentence_piece()->normalizes_spaces();
  return marks_spaces ? WithSpaceMarks(normal) : normal;
}

std::optional<Token> Tokenizer::FindAdded(std::string_view spelling) const {
  const auto found = std::ranges::find(added_, spelling, [this](const Added& added) { return TokenBytes(added.id); });
  return found != added_.end() ? std::optional(found->id) : std::nullopt;
}

std::vector<Token> Tokenizer::Markers() const {
  std::vector<Token> markers;
  for (const Added& added : added_) {
    if (added.is_marker) markers.push_back(added.id);
  }
  return markers;
}

bool Tokenizer::adds_space() const {
  return tables_->sentence_piece() != nullptr && tables_->space_prefix() != SpacePrefix::Never;
}

Status Tokenizer::Append(std::string_view text, Special special, std::vector<Token>& tokens) const {
  TARE_TRY(CheckUtf8(text));
  const std::vector<bool> is_data(text.size(), special == Special::kAsText);
  return Encoder(*this, &Added::special, tokens).FindAdded({text, is_data.begin()}, /*normalized=*/false);
}

Status Tokenizer::AppendChat(std::string_view text, const std::vector<bool>& is_data,
                             std::vector<Token>& tokens) const {
  TARE_TRY(CheckUtf8(text));
  return Encoder(*this, &Added::is_marker, tokens).FindAdded({text, is_data.begin()}, /*normalized=*/false);
}

}  // namespace tare::text
