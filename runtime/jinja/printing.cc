#include "runtime/jinja/printing.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>

#include "runtime/jinja/decimal.h"

namespace tare::jinja {
namespace {

using Type = Value::Type;

String HexEscape(char letter, int digits, char32_t character) {
  std::array<char, 16> text{};
  std::snprintf(text.data(), text.size(), "\\%c%0*x", letter, digits, static_cast<unsigned>(CodePoint(character)));
  return FromUtf8(text.data(), character & kDataMark);
}

// Writes `character` as a backslash and a letter if it is one of `escaped`.
bool AppendShortEscape(char32_t character, StringView escaped, StringView letters, String& out) {
  const size_t which = escaped.find(character);
  if (which == kNotFound) return false;
  out += {U'\\' | (character & kDataMark), letters[which] | (character & kDataMark)};
  return true;
}

String QuotePython(StringView text) {
  const char32_t quote = text.find('\'') != kNotFound && text.find('"') == kNotFound ? '"' : '\'';
  const String escaped = U"\\\n\r\t" + String(1, quote), letters = U"\\nrt" + String(1, quote);
  String out(1, quote);
  for (const char32_t character : text) {
    if (AppendShortEscape(character, escaped, letters, out)) continue;
    if (IsPrintable(character)) {
      out += character;
    } else if (CodePoint(character) <= 0xFF) {
      out += HexEscape('x', 2, character);
    } else {
      out += CodePoint(character) <= 0xFFFF ? HexEscape('u', 4, character) : HexEscape('U', 8, character);
    }
  }
  return out + quote;
}

class JsonWriter {
 public:
  explicit JsonWriter(const JsonStyle& style) : style_(style) {}

  String Write(const Value& value) && {
    Append(value, 0);
    return std::move(out_);
  }

 private:
  void Append(const Value& value, size_t depth) {
    const Budget::Level level;
    if (value.is(Type::kString)) {
      AppendString(value.string());
    } else if (value.is(SequenceKind::kList) || value.is(SequenceKind::kTuple)) {
      AppendEach(U"[]", value.sequence().items, depth, [&](const Value& item) { Append(item, depth + 1); });
    } else if (value.is(Type::kDict)) {
      Dict entries = value.dict();
      const auto by_key = [](const auto& a, const auto& b) { return std::is_lt(Compare(a.first, b.first)); };
      if (style_.sort_keys) std::ranges::stable_sort(entries, by_key);
      AppendEach(U"{}", entries, depth, [&](const auto& entry) {
        AppendString(entry.first.is(Type::kString) ? Str(entry.first) : Scalar(entry.first));
        out_ += style_.key_separator;
        Append(entry.second, depth + 1);
      });
    } else {
      out_ += Scalar(value);
    }
  }

  static String Scalar(const Value& value) {
    if (value.is(Type::kNone)) return U"null";
    if (value.is(Type::kBool)) return IsTrue(value) ? U"true" : U"false";
    if (!value.is_number()) value.FailAsNot("something that JSON can hold");
    if (!std::isfinite(value.number())) Refuse("tojson on a number that is not finite");
    return Repr(value);
  }

  template <typename Container, typename AppendOne>
  void AppendEach(StringView brackets, const Container& items, size_t depth, const AppendOne& append_one) {
    out_ += brackets[0];
    for (const auto& item : items) {
      if (&item != items.data()) out_ += style_.item_separator;
      BeginLine(depth + 1);
      append_one(item);
    }
    if (!items.empty()) BeginLine(depth);
    out_ += brackets[1];
  }

  void BeginLine(size_t depth) {
    if (!style_.indent) return;
    out_ += '\n';
    while (depth-- > 0) out_ += *style_.indent;
  }

  void AppendString(StringView text) {
    out_ += '"';
    for (const char32_t character : text) {
      if (AppendShortEscape(character, U"\"\\\n\r\t\b\f", U"\"\\nrtbf", out_)) continue;
      const char32_t point = CodePoint(character), mark = character & kDataMark;
      if (point >= ' ' && (point <= '~' || !style_.ensure_ascii)) {
        out_ += character;
      } else if (point <= 0xFFFF) {
        out_ += HexEscape('u', 4, character);
      } else {  // a surrogate pair
        out_ += HexEscape('u', 4, mark | (0xD800 + ((point - 0x10000) >> 10)));
        out_ += HexEscape('u', 4, mark | (0xDC00 + (point & 0x3FF)));
      }
    }
    out_ += '"';
  }

  const JsonStyle& style_;
  String out_;
};

}  // namespace

String Str(const Value& value) {
  if (!value.is_defined()) return {};
  return value.is(Type::kString) ? String(value.string()) : Repr(value);
}

String Repr(const Value& value) {
  const Budget::Level level;
  if (!value.is_defined()) return U"Undefined";
  if (value.is(Type::kNone)) return U"None";
  if (value.is(Type::kBool)) return IsTrue(value) ? U"True" : U"False";
  if (value.is(Type::kInt)) return FromUtf8(std::to_string(value.integer()));
  if (value.is(Type::kFloat)) return FromUtf8(FloatText(value.number()));
  if (value.is_markup()) return U"Markup(" + QuotePython(value.string()) + U")";
  if (value.is(Type::kString)) return QuotePython(value.string());

  String inner;
  const auto add = [&](const String& item) { inner.append(inner.empty() ? U"" : U", ").append(item); };
  if (value.is(Type::kDict)) {
    for (const auto& [key, item] : value.dict()) add(Repr(key) + U": " + Repr(item));
    return U"{" + inner + U"}";
  }
  if (!value.is(SequenceKind::kList) && !value.is(SequenceKind::kTuple)) {
    Refuse("templates that print a function, a generator or another of Python's objects");
  }
  for (const Value& item : value.sequence().items) add(Repr(item));
  if (value.is(SequenceKind::kList)) return U"[" + inner + U"]";
  return U"(" + inner + (Length(value) == 1 ? U",)" : U")");
}

String DumpJson(const Value& value, const JsonStyle& style) { return JsonWriter(style).Write(value); }

String FormatWithPercent(StringView pattern, const List& values) {
  String out;
  size_t used = 0;
  for (size_t at = 0; (at = pattern.find('%')) != kNotFound; pattern.remove_prefix(at + 2)) {
    out += pattern.substr(0, at);
    const StringView field = pattern.substr(at, 2);
    if (field == U"%%") {
      out += field[0];
      continue;
    }
    if (field != U"%s" && field != U"%r" && field != U"%d") Refuse("the format '", ToUtf8(field), "'");
    if (used == values.size()) Fail("the format has too few values");
    const Value& value = values[used++];
    out += field == U"%s" ? Str(value) : Repr(field == U"%d" ? Value(value.integer()) : value);
  }
  if (used != values.size()) Fail("the format has too many values");
  return out.append(pattern);
}

String FormatWithBraces(StringView pattern, const Arguments& arguments) {
  String out;
  size_t used = 0;
  for (size_t at = 0; (at = pattern.find_first_of(U"{}")) != kNotFound;) {
    out += pattern.substr(0, at);
    pattern.remove_prefix(at);
    if (pattern.starts_with(U"{{") || pattern.starts_with(U"}}")) {
      out += pattern[0];
      pattern.remove_prefix(2);
      continue;
    }
    const size_t end = pattern.find('}');
    if (end == 0 || end == kNotFound) Fail("the format has a single brace");
    const StringView field = pattern.substr(1, end - 1);
    const size_t index = field.empty() ? used++ : field.size() == 1 ? CodePoint(field[0]) - '0' : kNotFound;
    const bool by_position = (field.empty() || index < 10) && index < arguments.positional.size();
    const Value* value = by_position ? &arguments.positional[index] : FindEntry(arguments.named, field);
    if (value == nullptr) Refuse("the format '{", ToUtf8(field), "}' with these values");
    out += Str(*value);
    pattern.remove_prefix(end + 1);
  }
  return out.append(pattern);
}

}  // namespace tare::jinja
