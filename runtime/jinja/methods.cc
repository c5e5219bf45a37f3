// The methods of Python's str, list and dict.

#include "runtime/jinja/builtins.h"
#include "runtime/jinja/operators.h"
#include "runtime/jinja/printing.h"

namespace tare::jinja {
namespace {

using Type = Value::Type;

Value ListOf(const Vector<StringView>& pieces) { return List(pieces.begin(), pieces.end()); }

template <Side kSide>
Value StripMethod(const Value& self, const Arguments& arguments) {
  const auto [characters] = arguments.Bind(U"chars");
  return Strip(self.string(), kSide, OptionalString(characters));
}

template <Side kSide>
Value SplitMethod(const Value& self, const Arguments& arguments) {
  const auto [separator, limit] = arguments.Bind(U"sep", U"maxsplit");
  return ListOf(Split(self.string(), OptionalString(separator), OptionalLimit(limit), kSide));
}

template <Side kSide>
bool HasAffix(StringView text, StringView affix) {
  return kSide == Side::kLeft ? text.starts_with(affix) : text.ends_with(affix);
}

template <Side kSide>
Value HasAffixMethod(const Value& self, const Arguments& arguments) {
  const auto [affix] = arguments.Bind(U"affix");
  const List choices = Required(affix).is(SequenceKind::kTuple) ? Items(*affix) : List{*affix};
  return std::ranges::any_of(choices, [&](const Value& one) { return HasAffix<kSide>(self.string(), one.string()); });
}

template <Side kSide>
Value RemoveAffixMethod(const Value& self, const Arguments& arguments) {
  const auto [affix] = arguments.Bind(U"affix");
  const StringView text = self.string(), part = Required(affix).string();
  if (!HasAffix<kSide>(text, part)) return self;
  return text.substr(kSide == Side::kLeft ? part.size() : 0, text.size() - part.size());
}

template <Side kSide>
Value FindMethodOf(const Value& self, const Arguments& arguments) {
  const auto [part, start] = arguments.Bind(U"sub", U"start");
  const Value tail = GetSlice(self, start.value_or(nullptr), nullptr, nullptr);
  const size_t at = kSide == Side::kLeft ? Find(tail.string(), Required(part).string())
                                         : FindLast(tail.string(), Required(part).string());
  return at == kNotFound ? Value(-1) : Value(at + Length(self) - Length(tail));
}

template <Side kSide>
Value PartitionMethod(const Value& self, const Arguments& arguments) {
  const auto [separator] = arguments.Bind(U"sep");
  const StringView text = self.string();
  const Vector<StringView> halves = Split(text, Required(separator).string(), 1, kSide);
  List parts = {kSide == Side::kLeft ? self : U"", U"", kSide == Side::kLeft ? U"" : self};
  if (halves.size() == 2) parts = {halves[0], text.substr(halves[0].size(), Length(*separator)), halves[1]};
  return {std::move(parts), SequenceKind::kTuple};
}

template <String (*kChange)(StringView)>
Value ChangeMethod(const Value& self, const Arguments& arguments) {
  arguments.Bind();
  return kChange(self.string());
}

template <bool (*kHolds)(char32_t)>
Value AllMethod(const Value& self, const Arguments& arguments) {
  arguments.Bind();
  Budget::Spend(Length(self) / 4);
  return Length(self) != 0 && std::ranges::all_of(self.string(), kHolds);
}

// Capitalizes each run of cased letters.
String TitleCase(StringView text) {
  const auto is_cased = [](char32_t character) { return IsUpper(character) || IsLower(character); };
  String result;
  while (!text.empty()) {
    const size_t word = std::ranges::find_if_not(text, is_cased) - text.begin();
    result += word == 0 ? String(1, text[0]) : Capitalize(text.substr(0, word));
    text.remove_prefix(std::max<size_t>(word, 1));
  }
  return result;
}

Value JoinMethod(const Value& self, const Arguments& arguments) {
  const auto [iterable] = arguments.Bind(U"iterable");
  String result;
  const List items = Items(Required(iterable));
  for (const Value& item : items) result.append(&item == items.data() ? U"" : self.string()).append(item.string());
  return result;
}

constexpr Builtin kStringMethods[] = {
    {U"strip", StripMethod<Side::kBoth>},
    {U"lstrip", StripMethod<Side::kLeft>},
    {U"rstrip", StripMethod<Side::kRight>},
    {U"split", SplitMethod<Side::kLeft>},
    {U"rsplit", SplitMethod<Side::kRight>},
    {U"startswith", HasAffixMethod<Side::kLeft>},
    {U"endswith", HasAffixMethod<Side::kRight>},
    {U"removeprefix", RemoveAffixMethod<Side::kLeft>},
    {U"removesuffix", RemoveAffixMethod<Side::kRight>},
    {U"find", FindMethodOf<Side::kLeft>},
    {U"rfind", FindMethodOf<Side::kRight>},
    {U"partition", PartitionMethod<Side::kLeft>},
    {U"rpartition", PartitionMethod<Side::kRight>},
    {U"upper", ChangeMethod<ToUpper>},
    {U"lower", ChangeMethod<ToLower>},
    {U"capitalize", ChangeMethod<Capitalize>},
    {U"title", ChangeMethod<TitleCase>},
    {U"isspace", AllMethod<IsSpace>},
    {U"isalpha", AllMethod<IsLetter>},
    {U"isdecimal", AllMethod<IsDigit>},
    {U"join", JoinMethod},
    {U"format",
     [](const Value& self, const Arguments& arguments) { return Value(FormatWithBraces(self.string(), arguments)); }},
    {U"splitlines",
     [](const Value& self, const Arguments& arguments) {
       return ListOf(SplitLines(self.string(), IsTrue(arguments.Bind(U"keepends")[0])));
     }},
    {U"replace",
     [](const Value& self, const Arguments& arguments) {
       const auto [old_part, new_part, count] = arguments.Bind(U"old", U"new", U"count");
       return Value(
           Replace(self.string(), Required(old_part).string(), Required(new_part).string(), OptionalLimit(count)));
     }},
    {U"count",
     [](const Value& self, const Arguments& arguments) {
       const auto [part] = arguments.Bind(U"sub");
       return Value(Length(Required(part)) == 0 ? Length(self) + 1 : Split(self.string(), part->string()).size() - 1);
     }},
    {U"index",
     [](const Value& self, const Arguments& arguments) {
       Value at = FindMethodOf<Side::kLeft>(self, arguments);
       if (at.integer() < 0) Fail("the string lacks the part that 'index' looks for");
       return at;
     }},
};

constexpr Builtin kListMethods[] = {
    {U"count",
     [](const Value& self, const Arguments& arguments) {
       return Value(std::ranges::count_if(Items(self), std::bind_front(Equal, Required(arguments.Bind(U"value")[0]))));
     }},
    {U"index",
     [](const Value& self, const Arguments& arguments) {
       const List& items = self.sequence().items;
       const auto found = std::ranges::find_if(items, std::bind_front(Equal, Required(arguments.Bind(U"value")[0])));
       if (found == items.end()) Fail("the list lacks the item that 'index' looks for");
       return Value(found - items.begin());
     }},
    {U"copy", [](const Value& self, const Arguments&) { return self; }},
};

constexpr Builtin kDictMethods[] = {
    {U"get",
     [](const Value& self, const Arguments& arguments) {
       const auto [key, fallback] = arguments.Bind(U"key", U"default");
       const Value* found = FindEntry(self.dict(), Required(key));
       return found != nullptr ? *found : fallback.value_or(nullptr);
     }},
    {U"items", [](const Value& self, const Arguments&) { return Value(PairsOf(self.dict()), SequenceKind::kView); }},
    {U"keys", [](const Value& self, const Arguments&) { return Value(Items(self), SequenceKind::kView); }},
    {U"values",
     [](const Value& self, const Arguments&) {
       List values;
       for (const auto& entry : self.dict()) values.push_back(entry.second);
       return Value(std::move(values), SequenceKind::kView);
     }},
    {U"copy", [](const Value& self, const Arguments&) { return self; }},
};

// They must count as defined.
constexpr StringView kOtherStringMethods =
    U"casefold center encode expandtabs format_map isalnum isascii isdigit isidentifier islower isnumeric isprintable "
    U"istitle isupper ljust maketrans rindex rjust swapcase translate zfill";
constexpr StringView kChangingMethods = U"append clear extend insert pop popitem remove reverse setdefault sort update";
constexpr StringView kChangingDictMethods = U"clear pop popitem setdefault update";

bool IsAmong(StringView name, StringView words) { return std::ranges::count(Split(words, U" "), name) != 0; }

}  // namespace

List PairsOf(const Dict& dict) {
  List pairs;
  for (const auto& [key, value] : dict) pairs.emplace_back(List{key, value}, SequenceKind::kTuple);
  return pairs;
}

std::optional<Value> FindMethod(const Value& object, StringView name) {
  const bool is_string = object.is(Type::kString), is_dict = object.is(Type::kDict);
  if (!is_string && !is_dict && !object.is(SequenceKind::kList) && !object.is(SequenceKind::kTuple))
    return std::nullopt;
  using Table = std::span<const Builtin>;
  const Builtin* method = FindBuiltin(is_string ? Table(kStringMethods)
                                      : is_dict ? Table(kDictMethods)
                                                : kListMethods,
                                      name);
  if (method != nullptr && !object.is_markup()) return Value(std::bind_front(method->call, object), object);
  if (is_string && (method != nullptr || IsAmong(name, kOtherStringMethods))) {
    return Value(Function([called = ToUtf8(name), is_markup = object.is_markup()](const Arguments&) -> Value {
      Refuse("the method '", called, is_markup ? "' on escaped text" : "'");
    }));
  }
  if (!is_string && IsAmong(name, is_dict ? kChangingDictMethods : kChangingMethods)) return Value::Undefined(name);
  return std::nullopt;
}

}  // namespace tare::jinja
