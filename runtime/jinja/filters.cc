// The filters that take text, a number or any value.

#include <cmath>

#include "runtime/jinja/builtins.h"
#include "runtime/jinja/decimal.h"
#include "runtime/jinja/operators.h"
#include "runtime/jinja/printing.h"

namespace tare::jinja {
namespace {

using Type = Value::Type;

Value KeepingMarkup(const Value& original, String text) {
  return original.is_markup() ? Value::Markup(std::move(text)) : Value(std::move(text));
}

template <String (*kChange)(StringView)>
Value ChangeFilter(const Value& value, const Arguments& arguments) {
  arguments.Bind();
  return KeepingMarkup(value, kChange(Str(value)));
}

// Unlike str.title, it begins words only after white space, hyphens and opening brackets.
String TitleWords(StringView text) {
  const auto parts_words = [](char32_t character) {
    return IsSpace(character) || StringView(U"-({[<").find(character) != kNotFound;
  };
  String result;
  while (!text.empty()) {
    const size_t word = std::max<size_t>(1, std::ranges::find_if(text, parts_words) - text.begin());
    result += ToUpper(text.substr(0, 1)) + ToLower(text.substr(1, word - 1));
    text.remove_prefix(word);
  }
  return result;
}

// A width is the text to indent by, or a count of spaces.
String IndentationOf(const Value& width) {
  return Str(width.is(Type::kString) ? width : ApplyBinary(U"*", U" ", width));
}

Value IndentFilter(const Value& value, const Arguments& arguments) {
  const auto [width, first, blank] = arguments.Bind(U"width", U"first", U"blank");
  const String indentation = IndentationOf(width.value_or(4)), text = String(value.string()) + U'\n';
  String result;
  const Vector<StringView> lines = SplitLines(text);
  for (const StringView& line : lines) {
    const bool is_first = &line == lines.data();
    if (!is_first) result += '\n';
    if (is_first ? IsTrue(first) : !line.empty() || IsTrue(blank)) result += indentation;
    result += line;
  }
  return KeepingMarkup(value, std::move(result));
}

// transformers' own, which is json.dumps. Jinja's would escape HTML.
Value ToJsonFilter(const Value& value, const Arguments& arguments) {
  const auto [ensure_ascii, indent, separators, sort_keys] =
      arguments.Bind(U"ensure_ascii", U"indent", U"separators", U"sort_keys");
  JsonStyle style{IsTrue(ensure_ascii), IsTrue(sort_keys)};
  if (indent && !indent->is(Type::kNone)) {
    style.indent = IndentationOf(*indent);
    style.item_separator = U",";
  }
  if (separators && !separators->is(Type::kNone)) {
    style.item_separator = GetItem(*separators, 0).string();
    style.key_separator = GetItem(*separators, 1).string();
  }
  return DumpJson(value, style);
}

Value DefaultFilter(const Value& value, const Arguments& arguments) {
  const auto [fallback, if_false] = arguments.Bind(U"default_value", U"boolean");
  return !value.is_defined() || (IsTrue(if_false) && !IsTrue(value)) ? fallback.value_or(U"") : value;
}

Value EscapeFilter(const Value& value, const Arguments& /*arguments*/) {
  return value.is_markup() ? value : Value::Markup(EscapeHtml(Str(value)));
}

// As Python's float() reads it.
std::optional<double> ToFloat(const Value& value) {
  if (value.is_number() || !value.is_defined()) return value.number();
  if (!value.is(Type::kString)) return std::nullopt;
  const StringView stripped = Strip(value.string());
  const std::string text = ToUtf8(stripped.substr(stripped.starts_with('+') ? 1 : 0));
  double number = 0;
  const std::errc error = ParseFloat(text, number);
  if (error == std::errc()) return number;
  const auto can_be_in_number = [](char32_t c) { return IsDigit(c) || StringView(U"_.eE+-").find(c) != kNotFound; };
  const bool is_unusual =
      text.size() > stripped.size() || stripped.find('_') != kNotFound || error == std::errc::result_out_of_range;
  if (is_unusual && std::ranges::all_of(stripped, can_be_in_number)) Refuse("'", text, "' as a number");
  return std::nullopt;
}

Value IntFilter(const Value& value, const Arguments& arguments) {
  const auto [fallback] = arguments.Bind(U"default");
  if (value.is_integer()) return value.integer();
  const std::optional<double> number = ToFloat(value);
  if (!number || std::isnan(*number)) return fallback.value_or(0);
  if (std::abs(*number) >= 0x1p53) Refuse("'int' on a number of more than 53 bits");
  return static_cast<int64_t>(*number);
}

constexpr Builtin kFilters[] = {
    {U"upper", ChangeFilter<ToUpper>},
    {U"lower", ChangeFilter<ToLower>},
    {U"capitalize", ChangeFilter<Capitalize>},
    {U"title", [](const Value& value, const Arguments&) { return Value(TitleWords(Str(value))); }},
    {U"indent", IndentFilter},
    {U"tojson", ToJsonFilter},
    {U"default", DefaultFilter},
    {U"d", DefaultFilter},
    {U"escape", EscapeFilter},
    {U"e", EscapeFilter},
    {U"int", IntFilter},
    {U"safe", [](const Value& value, const Arguments&) { return Value::Markup(Str(value)); }},
    {U"string", [](const Value& value, const Arguments&) { return KeepingMarkup(value, Str(value)); }},
    {U"abs", [](const Value& value,
                const Arguments&) { return ApplyBinary(U"*", value, std::signbit(value.number()) ? -1 : 1); }},
    {U"float",
     [](const Value& value, const Arguments& arguments) {
       const std::optional<double> number = ToFloat(value);
       return number ? Value(*number) : arguments.Bind(U"default")[0].value_or(0.0);
     }},
    {U"trim",
     [](const Value& value, const Arguments& arguments) {
       const auto [characters] = arguments.Bind(U"chars");
       return KeepingMarkup(value, String(Strip(Str(value), Side::kBoth, OptionalString(characters))));
     }},
    {U"replace",
     [](const Value& value, const Arguments& arguments) {
       const auto [old_part, new_part, count] = arguments.Bind(U"old", U"new", U"count");
       return Value(Replace(Str(value), Str(Required(old_part)), Str(Required(new_part)), OptionalLimit(count)));
     }},
    {U"format",
     [](const Value& value, const Arguments& arguments) {
       return ApplyBinary(U"%", KeepingMarkup(value, Str(value)), Value(arguments.positional, SequenceKind::kTuple));
     }},
};

}  // namespace

Value ApplyFilter(StringView name, const Value& value, const Arguments& arguments) {
  const Budget::Level level;
  const Builtin* filter = FindBuiltin(kFilters, name);
  if (filter == nullptr) filter = FindBuiltin(SequenceFilters(), name);
  if (filter == nullptr) Refuse("the filter '", ToUtf8(name), "'");
  return filter->call(value, arguments);
}

}  // namespace tare::jinja
