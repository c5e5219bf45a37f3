// The functions that every template sees.

#include <ctime>
#include <iomanip>
#include <sstream>

#include "runtime/jinja/builtins.h"
#include "runtime/jinja/operators.h"
#include "runtime/jinja/printing.h"

namespace tare::jinja {
namespace {

Value Range(const Value& /*self*/, const Arguments& arguments) {
  constexpr size_t kSandboxLimit = 100'000;
  const auto [first, second, step] = arguments.Bind(U"start", U"stop", U"step");
  const int64_t stop = Required(second ? second : first).integer(), stride = step.value_or(1).integer();
  if (stride == 0) Fail("a range's step is 0");
  List items;
  for (Value i = second ? Required(first).integer() : 0; stride > 0 ? i.integer() < stop : i.integer() > stop;
       i = ApplyBinary(U"+", i, stride)) {
    if (items.size() == kSandboxLimit) Fail("a range has more than ", kSandboxLimit, " items");
    Budget::Spend();
    items.push_back(i);
  }
  return {std::move(items), SequenceKind::kRange};
}

Value StrftimeNow(const Value& /*self*/, const Arguments& arguments) {
  const Value format = Required(arguments.Bind(U"format")[0]);
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  std::ostringstream text;
  text.imbue(std::locale::classic());  // Python's months are English too, whatever the app's locale
  const std::string pattern = ToUtf8(format.string());
  for (size_t at = 0; (at = pattern.find('%', at)) != std::string::npos; at += 2) {
    const std::string field = pattern.substr(at, 2);
    if (field.find_first_of("aAbBdeFHIjmMpSTuwyY%", 1) != 1) Refuse("'", field, "' in a date");
    Budget::Spend(16);
  }
  text << std::put_time(&local, pattern.c_str());
  const bool is_data = std::ranges::any_of(format.string(), [](char32_t c) { return (c & kDataMark) != 0; });
  return FromUtf8(text.str(), is_data ? kDataMark : 0);
}

constexpr Builtin kGlobals[] = {
    {U"range", Range},
    {U"strftime_now", StrftimeNow},
    {U"dict", [](const Value&, const Arguments& arguments) { return Value(MakeDict(arguments)); }},
    {U"raise_exception",
     [](const Value&, const Arguments& arguments) -> Value {
       Fail(ToUtf8(Str(Required(arguments.Bind(U"message")[0]))));
     }},
    {U"cycler", [](const Value&, const Arguments&) -> Value { Refuse("the function 'cycler'"); }},
    {U"joiner", [](const Value&, const Arguments&) -> Value { Refuse("the function 'joiner'"); }},
    {U"lipsum", [](const Value&, const Arguments&) -> Value { Refuse("the function 'lipsum'"); }},
};

}  // namespace

Dict MakeDict(const Arguments& arguments) {
  Dict dict;
  for (const Value& source : arguments.positional) {
    for (const Value& pair : source.is(Value::Type::kDict) ? PairsOf(source.dict()) : Items(source)) {
      if (Length(pair) != 2) pair.FailAsNot("a pair");
      SetEntry(dict, GetItem(pair, 0), GetItem(pair, 1));
    }
  }
  for (const auto& [name, value] : arguments.named) SetEntry(dict, name, value);
  return dict;
}

std::optional<Value> FindGlobal(StringView name) {
  const Builtin* global = FindBuiltin(kGlobals, name);
  if (global == nullptr) return std::nullopt;
  return Value(Function(std::bind_front(global->call, Value())));
}

}  // namespace tare::jinja
