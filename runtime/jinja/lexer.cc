#include "runtime/jinja/lexer.h"

#include <algorithm>
#include <charconv>

#include "runtime/jinja/decimal.h"

namespace tare::jinja {
namespace {

using TokenKind = Token::Kind;

constexpr StringView kDigits = U"0123456789";

String NormalizeNewlines(std::string_view source) {
  String text = Replace(Replace(FromUtf8(source), U"\r\n", U"\n"), U"\r", U"\n");
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

class Lexer {
 public:
  explicit Lexer(StringView source) : source_(source), rest_(source) {}

  Vector<Token> Run() && {
    try {
      while (!rest_.empty()) LexTextAndTag();
    } catch (Failure& failure) {
      failure.line = line_;
      throw;
    }
    Add(TokenKind::kEnd);
    return std::move(tokens_);
  }

 private:
  void Add(TokenKind kind, StringView spelling = {}, Value literal = {}) {
    tokens_.push_back({kind, String(spelling), std::move(literal), line_});
  }

  StringView Take(size_t count) {
    const StringView taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    line_ += std::ranges::count(taken, '\n');
    return taken;
  }

  bool Skip(StringView expected) { return rest_.starts_with(expected) && !Take(expected.size()).empty(); }
  void SkipSpaces() { Take(rest_.size() - Strip(rest_, Side::kLeft).size()); }

  // Where the next tag begins, or the end.
  size_t FindTag() const {
    for (size_t at = 0; (at = rest_.find('{', at)) != kNotFound && at + 1 < rest_.size(); ++at) {
      if (StringView(U"{%#").find(rest_[at + 1]) != kNotFound) return at;
    }
    return rest_.size();
  }

  // Takes the text up to a tag, less the white space that the tag removes.
  void LexText(size_t size) {
    const bool starts_line = rest_.data() == source_.data() || rest_.data()[-1] == '\n';
    StringView text = Take(size);
    const StringView sign = rest_.substr(std::min<size_t>(2, rest_.size()), 1);
    if (sign == U"-") {
      text = Strip(text, Side::kRight);
    } else if (!rest_.empty() && sign != U"+" && !rest_.starts_with(U"{{")) {
      const size_t last_line = text.rfind('\n') + 1;
      if ((last_line > 0 || starts_line) && Strip(text.substr(last_line)).empty()) text = text.substr(0, last_line);
    }
    if (!text.empty()) Add(TokenKind::kText, text);
  }

  void LexTextAndTag() {
    LexText(FindTag());
    if (rest_.empty()) return;
    if (SkipTagOfOneWord(U"raw", /*trims=*/false)) return LexRaw();
    const StringView opening = Take(2);
    if (!Skip(U"-")) Skip(U"+");
    if (opening == U"{#") return SkipComment();
    Add(opening == U"{{" ? TokenKind::kOutputBegin : TokenKind::kBlockBegin);
    for (int open_braces = 0;; LexInTag(open_braces)) {
      SkipSpaces();
      if (open_braces == 0 && SkipClosing(opening == U"{{" ? U"}}" : U"%}", /*trims=*/opening != U"{{")) break;
    }
    Add(TokenKind::kTagEnd);
  }

  // Also skips the white space that the end of the tag removes.
  bool SkipClosing(const char32_t* closing, bool trims) {
    if (Skip(U"-" + String(closing))) {
      SkipSpaces();
    } else if (Skip(closing)) {
      if (trims) Skip(U"\n");
    } else {
      return trims && Skip(U"+" + String(closing));
    }
    return true;
  }

  void SkipComment() {
    const size_t end = Find(rest_, U"#}");
    if (end == kNotFound) Fail("a comment has no end");
    Take(end > 0 && (rest_[end - 1] == '-' || rest_[end - 1] == '+') ? end - 1 : end);
    SkipClosing(U"#}", /*trims=*/true);
  }

  bool SkipTagOfOneWord(StringView word, bool trims) {
    Lexer ahead(rest_);
    if (!ahead.Skip(U"{%")) return false;
    if (!ahead.Skip(U"-")) ahead.Skip(U"+");
    ahead.SkipSpaces();
    if (!ahead.Skip(word)) return false;
    ahead.SkipSpaces();
    if (!ahead.SkipClosing(U"%}", trims)) return false;
    Take(rest_.size() - ahead.rest_.size());
    return true;
  }

  void LexRaw() {
    for (size_t at = 0; (at = Find(rest_, U"{%", at)) != kNotFound; ++at) {
      if (!Lexer(rest_.substr(at)).SkipTagOfOneWord(U"endraw", /*trims=*/true)) continue;
      LexText(at);
      SkipTagOfOneWord(U"endraw", /*trims=*/true);
      return;
    }
    Fail("'raw' has no end");
  }

  void LexInTag(int& open_braces) {
    if (rest_.empty()) Fail("a tag has no end");
    const char32_t first = rest_[0];
    if (first == '\'' || first == '"') return Add(TokenKind::kLiteral, {}, LexString());
    if (kDigits.find(first) != kNotFound) return Add(TokenKind::kLiteral, {}, LexNumber());
    const auto is_in_name = [](char32_t character) {
      return IsLetter(character) || IsDigit(character) || character == '_';
    };
    if (is_in_name(first))
      return Add(TokenKind::kName, Take(std::ranges::find_if_not(rest_, is_in_name) - rest_.begin()));
    for (const StringView pair : {U"//", U"**", U"==", U"!=", U"<=", U">="}) {
      if (Skip(pair)) return Add(TokenKind::kOperator, pair);
    }
    if (StringView(U"+-*/%~[](){}<>=.:|,").find(first) == kNotFound) Fail("'", ToUtf8(Take(1)), "' is unexpected");
    open_braces += first == '{' ? 1 : first == '}' ? -1 : 0;
    Add(TokenKind::kOperator, Take(1));
  }

  Value LexNumber() {
    const auto digits_end = [&](size_t at) {
      return std::min(rest_.size(), rest_.find_first_not_of(U"0123456789_", at));
    };
    const auto is_at = [&](size_t at, StringView set) { return at < rest_.size() && set.find(rest_[at]) != kNotFound; };
    const size_t integer_end = digits_end(0);
    size_t end = integer_end;
    if (rest_.data()[-1] != '.') {  // else it is an index, as in `pairs.0.1`
      if (is_at(end, U".") && is_at(end + 1, kDigits)) end = digits_end(end + 1);
      const size_t exponent = end + (is_at(end + 1, U"+-") ? 2 : 1);
      if (is_at(end, U"eE") && is_at(exponent, kDigits)) end = digits_end(exponent);
    }
    const std::string text = ToUtf8(Replace(Take(end), U"_", U""));
    int64_t integer = 0;
    double real = 0;
    const bool is_integer = end == integer_end;
    const std::errc error =
        is_integer ? std::from_chars(text.data(), text.data() + text.size(), integer).ec : ParseFloat(text, real);
    if (error != std::errc()) Refuse("the number ", text);
    return is_integer ? Value(integer) : Value(real);
  }

  Value LexString() {
    const StringView quote = Take(1);
    String text;
    while (!Skip(quote)) {
      if (rest_.empty()) Fail("a string has no end");
      text += Skip(U"\\") ? LexEscape() : String(Take(1));
    }
    return text;
  }

  // Python's, after the backslash.
  String LexEscape() {
    if (Skip(U"\n")) return {};
    if (Skip(U"x")) return LexCodePoint(2, 16);
    if (Skip(U"u")) return LexCodePoint(4, 16);
    if (Skip(U"U")) return LexCodePoint(8, 16);
    if (rest_.starts_with('N')) Refuse("the escape \\N");
    const size_t octal_digits = std::min({size_t{3}, rest_.size(), rest_.substr(0, 3).find_first_not_of(U"01234567")});
    if (octal_digits != 0) return LexCodePoint(octal_digits, 8);
    const size_t which = rest_.empty() ? kNotFound : StringView(U"\\'\"abfnrtv").find(rest_[0]);
    if (which == kNotFound) return U"\\";
    Take(1);
    return {U"\\'\"\a\b\f\n\r\t\v"[which]};
  }

  String LexCodePoint(size_t digits, int base) {
    const std::string text = ToUtf8(Take(digits));
    uint32_t point = 0;
    const char* end = std::from_chars(text.data(), text.data() + text.size(), point, base).ptr;
    const bool is_surrogate = point >= 0xD800 && point <= 0xDFFF;
    if (end != text.data() + digits || point > 0x10FFFF || is_surrogate)
      Fail("the escape '", text, "' is no character");
    return {static_cast<char32_t>(point)};
  }

  StringView source_, rest_;
  size_t line_ = 1;
  Vector<Token> tokens_;
};

}  // namespace

Vector<Token> Lex(std::string_view source) {
  const String text = NormalizeNewlines(source);
  return Lexer(text).Run();
}

}  // namespace tare::jinja
