#pragma once

// Python's strings: sequences of code points. A character that came from the caller's data, and not from the template,
// has a mark in its top bit. Comparisons ignore the mark and copies keep it, so it survives any cutting and joining.

#include <string>
#include <string_view>
#include <vector>

#include "runtime/jinja/budget.h"

namespace tare::jinja {

inline constexpr char32_t kDataMark = char32_t{1} << 31;

constexpr char32_t CodePoint(char32_t character) { return character & ~kDataMark; }

struct MarkBlindTraits : std::char_traits<char32_t> {
  static constexpr bool eq(char32_t a, char32_t b) { return CodePoint(a) == CodePoint(b); }
  static constexpr bool lt(char32_t a, char32_t b) { return CodePoint(a) < CodePoint(b); }
  static constexpr int compare(const char32_t* a, const char32_t* b, size_t count) {
    for (size_t i = 0; i < count; ++i) {
      if (!eq(a[i], b[i])) return lt(a[i], b[i]) ? -1 : 1;
    }
    return 0;
  }
  static constexpr const char32_t* find(const char32_t* text, size_t count, char32_t wanted) {
    for (size_t i = 0; i < count; ++i) {
      if (eq(text[i], wanted)) return text + i;
    }
    return nullptr;
  }
};

using String = std::basic_string<char32_t, MarkBlindTraits, BudgetAllocator<char32_t>>;
using StringView = std::basic_string_view<char32_t, MarkBlindTraits>;
template <typename T>
using Vector = std::vector<T, BudgetAllocator<T>>;

inline constexpr size_t kNotFound = StringView::npos;
inline constexpr size_t kNoLimit = SIZE_MAX;

// `mark` is 0 or kDataMark.
String FromUtf8(std::string_view text, char32_t mark = 0);
std::string ToUtf8(StringView text);

// As str.isspace, str.isprintable and so on have it.
bool IsSpace(char32_t character);
bool IsPrintable(char32_t character);
bool IsLetter(char32_t character);
bool IsDigit(char32_t character);
bool IsUpper(char32_t character);
bool IsLower(char32_t character);

// Unlike the standard searches, these count their steps.
size_t Find(StringView text, StringView part, size_t from = 0);
size_t FindLast(StringView text, StringView part);

enum class Side { kLeft, kRight, kBoth };

// Without `characters`, strips white space.
StringView Strip(StringView text, Side side = Side::kBoth, std::optional<StringView> characters = std::nullopt);
// Cuts at most `limit` times, starting from `side`. Without a separator, cuts at runs of white space.
Vector<StringView> Split(StringView text, std::optional<StringView> separator, size_t limit = kNoLimit,
                         Side side = Side::kLeft);
Vector<StringView> SplitLines(StringView text, bool keep_ends = false);
String Replace(StringView text, StringView old_part, StringView new_part, size_t limit = kNoLimit);

String ToUpper(StringView text);
String ToLower(StringView text);
String Capitalize(StringView text);
String EscapeHtml(StringView text);

}  // namespace tare::jinja
