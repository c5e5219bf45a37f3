#include "runtime/jinja/marked_string.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>

namespace tare::jinja {
namespace {

utf8proc_int32_t Point(char32_t character) { return static_cast<utf8proc_int32_t>(CodePoint(character)); }

utf8proc_category_t CategoryOf(char32_t character) { return utf8proc_category(Point(character)); }

char32_t WithMarkOf(char32_t original, utf8proc_int32_t point) { return (original & kDataMark) | point; }

bool MatchesAt(StringView text, size_t at, StringView part) {
  size_t same = 0;
  while (same < part.size() && MarkBlindTraits::eq(text[at + same], part[same])) ++same;
  Budget::Spend(same / 16 + (at % 16 == 0 ? 1 : 0));
  return same == part.size();
}

}  // namespace

String FromUtf8(std::string_view text, char32_t mark) {
  String result;
  result.reserve(text.size());
  for (size_t at = 0; at < text.size();) {
    utf8proc_int32_t point = 0;
    const utf8proc_ssize_t size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()) + at,
                                                   static_cast<utf8proc_ssize_t>(text.size() - at), &point);
    if (size < 0) Fail("the text is not UTF-8 at byte ", at);
    result += static_cast<char32_t>(mark | point);
    at += size;
  }
  return result;
}

std::string ToUtf8(StringView text) {
  std::string result;
  for (const char32_t character : text) {
    std::array<utf8proc_uint8_t, 4> bytes{};
    result.append(reinterpret_cast<const char*>(bytes.data()), utf8proc_encode_char(Point(character), bytes.data()));
  }
  return result;
}

bool IsSpace(char32_t character) {
  const utf8proc_property_t& property = *utf8proc_get_property(Point(character));
  return property.category == UTF8PROC_CATEGORY_ZS || property.bidi_class == UTF8PROC_BIDI_CLASS_WS ||
         property.bidi_class == UTF8PROC_BIDI_CLASS_B || property.bidi_class == UTF8PROC_BIDI_CLASS_S;
}

bool IsPrintable(char32_t character) {
  const utf8proc_category_t category = CategoryOf(character);
  return CodePoint(character) == ' ' || (category != UTF8PROC_CATEGORY_CN && category < UTF8PROC_CATEGORY_ZS);
}

bool IsLetter(char32_t character) {
  return CategoryOf(character) >= UTF8PROC_CATEGORY_LU && CategoryOf(character) <= UTF8PROC_CATEGORY_LO;
}

bool IsDigit(char32_t character) { return CategoryOf(character) == UTF8PROC_CATEGORY_ND; }
bool IsUpper(char32_t character) { return CategoryOf(character) == UTF8PROC_CATEGORY_LU; }
bool IsLower(char32_t character) { return CategoryOf(character) == UTF8PROC_CATEGORY_LL; }

size_t Find(StringView text, StringView part, size_t from) {
  for (size_t at = from; at + part.size() <= text.size(); ++at) {
    if (MatchesAt(text, at, part)) return at;
  }
  return kNotFound;
}

size_t FindLast(StringView text, StringView part) {
  for (size_t end = text.size() + 1; end > part.size(); --end) {
    if (MatchesAt(text, end - 1 - part.size(), part)) return end - 1 - part.size();
  }
  return kNotFound;
}

StringView Strip(StringView text, Side side, std::optional<StringView> characters) {
  const auto goes = [&](const char32_t& character) {
    Budget::Spend();
    return characters ? Find(*characters, {&character, 1}) != kNotFound : IsSpace(character);
  };
  while (side != Side::kRight && !text.empty() && goes(text.front())) text.remove_prefix(1);
  while (side != Side::kLeft && !text.empty() && goes(text.back())) text.remove_suffix(1);
  return text;
}

Vector<StringView> Split(StringView text, std::optional<StringView> separator, size_t limit, Side side) {
  if (separator && separator->empty()) Fail("the separator is empty");
  const bool from_left = side == Side::kLeft;
  const auto next_cut = [&]() -> size_t {
    if (separator) return from_left ? Find(text, *separator) : FindLast(text, *separator);
    for (size_t i = 0; i < text.size(); ++i) {
      if (const size_t at = from_left ? i : text.size() - 1 - i; IsSpace(text[at])) return at;
    }
    return kNotFound;
  };
  Vector<StringView> pieces;
  while (true) {
    if (!separator) text = Strip(text, side);
    const size_t at = pieces.size() < limit ? next_cut() : kNotFound;
    if (at == kNotFound) break;
    const StringView before = text.substr(0, at), after = text.substr(at + (separator ? separator->size() : 1));
    pieces.push_back(from_left ? before : after);
    text = from_left ? after : before;
  }
  if (separator || !text.empty()) pieces.push_back(text);
  if (!from_left) std::ranges::reverse(pieces);
  return pieces;
}

Vector<StringView> SplitLines(StringView text, bool keep_ends) {
  Vector<StringView> lines;
  while (!text.empty()) {
    const size_t end = std::min(text.size(), text.find_first_of(U"\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"));
    const size_t next = std::min(text.size(), end + (text.substr(end).starts_with(U"\r\n") ? 2 : 1));
    lines.push_back(text.substr(0, keep_ends ? next : end));
    text.remove_prefix(next);
  }
  return lines;
}

String Replace(StringView text, StringView old_part, StringView new_part, size_t limit) {
  String result;
  size_t done = 0;
  // An empty part is found once before each character, and at the end.
  for (size_t count = 0; count < limit; ++count) {
    const size_t at = Find(text, old_part, old_part.empty() ? count : done);
    if (at == kNotFound) break;
    result.append(text.substr(done, at - done)).append(new_part);
    done = at + old_part.size();
  }
  return result.append(text.substr(done));
}

String ToUpper(StringView text) {
  Budget::Spend(text.size() / 4);
  String result;
  for (const char32_t character : text) {
    // A small letter that folds to several, as ß does, becomes their capitals.
    std::array<utf8proc_int32_t, 4> parts{};
    const auto count =
        utf8proc_decompose_char(Point(character), parts.data(), parts.size(), UTF8PROC_CASEFOLD, nullptr);
    if (count > 1 && !IsUpper(character)) {
      for (int i = 0; i < count; ++i) result += WithMarkOf(character, utf8proc_toupper(parts[i]));
    } else {
      result += WithMarkOf(character, utf8proc_toupper(Point(character)));
    }
  }
  return result;
}

String ToLower(StringView text) {
  Budget::Spend(text.size() / 4);
  const auto is_cased = [&](size_t at) { return at < text.size() && (IsUpper(text[at]) || IsLower(text[at])); };
  String result;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool is_final_sigma = CodePoint(text[i]) == U'Σ' && is_cased(i - 1) && !is_cased(i + 1);
    result += WithMarkOf(text[i], is_final_sigma ? U'ς' : utf8proc_tolower(Point(text[i])));
    if (CodePoint(text[i]) == U'İ') result += WithMarkOf(text[i], U'\u0307');
  }
  return result;
}

String Capitalize(StringView text) {
  if (text.empty()) return {};
  const String first = ToUpper(text.substr(0, 1));
  return first[0] + ToLower(StringView(first).substr(1)) + ToLower(text).substr(ToLower(text.substr(0, 1)).size());
}

String EscapeHtml(StringView text) {
  constexpr StringView kEscaped = U"&<>'\"";
  constexpr std::array kEntities = {"&amp;", "&lt;", "&gt;", "&#39;", "&#34;"};
  String result;
  for (const char32_t character : text) {
    const size_t which = kEscaped.find(character);
    result += which == kNotFound ? String(1, character) : FromUtf8(kEntities[which], character & kDataMark);
  }
  return result;
}

}  // namespace tare::jinja
