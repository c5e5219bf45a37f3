// The filters that take a sequence or a dict.

#include "runtime/jinja/builtins.h"
#include "runtime/jinja/operators.h"
#include "runtime/jinja/printing.h"

namespace tare::jinja {
namespace {

using Type = Value::Type;

Value Generator(List items) { return {std::move(items), SequenceKind::kGenerator}; }

// `path` is absent, an index, or names and indices with dots between them. `fallback` stands for what is missing.
Value Follow(Value item, const std::optional<Value>& path, const Value& fallback = nullptr) {
  const auto step = [&](const Value& key) {
    item = GetItem(item, key);
    if (!item.is_defined() && !fallback.is(Type::kNone)) item = fallback;
  };
  if (!path || path->is(Type::kNone)) return item;
  if (!path->is(Type::kString)) {
    step(*path);
    return item;
  }
  if (path->string().find(',') != kNotFound) Refuse("filters on several attributes at once");
  for (const StringView part : Split(path->string(), U".")) {
    const bool is_index = !part.empty() && std::ranges::all_of(part, IsDigit);
    step(is_index ? ApplyFilter(U"int", part, {}) : part);
  }
  return item;
}

// What items are compared by.
struct SortKey {
  std::optional<Value> case_sensitive, path;

  Value Of(const Value& item) const {
    const Value key = Follow(item, path);
    return key.is(Type::kString) && !IsTrue(case_sensitive) ? ToLower(key.string()) : key;
  }
  bool operator()(const Value& a, const Value& b) const {
    const Value x = Of(a), y = Of(b);
    return !Equal(x, y) && std::is_lt(Compare(x, y));
  }
};

List Sorted(List items, const SortKey& less, bool reverse) {
  std::stable_sort(items.begin(), items.end(),
                   [&](const Value& a, const Value& b) { return reverse ? less(b, a) : less(a, b); });
  return items;
}

// The arguments after the first `count`, which are for another filter or a test.
Arguments After(size_t count, const Arguments& arguments) {
  if (arguments.positional.size() < count) Fail("an argument is missing");
  return {List(arguments.positional.begin() + static_cast<ptrdiff_t>(count), arguments.positional.end()),
          arguments.named};
}

template <bool kKeepsMatches, bool kByAttribute>
Value SelectFilter(const Value& value, const Arguments& arguments) {
  const Arguments test = After(kByAttribute ? 1 : 0, arguments);
  List kept;
  for (Value& item : IsTrue(value) ? Items(value) : List()) {
    const Value tested = kByAttribute ? Follow(item, arguments.positional[0]) : item;
    const bool matches =
        test.positional.empty() ? IsTrue(tested) : ApplyTest(test.positional[0].string(), tested, After(1, test));
    if (matches == kKeepsMatches) kept.push_back(std::move(item));
  }
  return Generator(std::move(kept));
}

Value MapFilter(const Value& value, const Arguments& arguments) {
  List items = IsTrue(value) ? Items(value) : List();
  for (Value& item : items) {
    if (arguments.positional.empty()) {
      const auto [path, fallback] = arguments.Bind(U"attribute", U"default");
      item = Follow(item, Required(path), fallback.value_or(nullptr));
    } else {
      item = ApplyFilter(arguments.positional[0].string(), item, After(1, arguments));
    }
  }
  return Generator(std::move(items));
}

Value JoinFilter(const Value& value, const Arguments& arguments) {
  const auto [separator, path] = arguments.Bind(U"d", U"attribute");
  const String between = Str(separator.value_or(U""));
  const List items = Items(value);
  String result;
  for (const Value& item : items)
    result.append(&item == items.data() ? String() : between).append(Str(Follow(item, path)));
  return result;
}

Value UniqueFilter(const Value& value, const Arguments& arguments) {
  const auto [case_sensitive, path] = arguments.Bind(U"case_sensitive", U"attribute");
  Dict seen;
  List kept;
  for (const Value& item : Items(value)) {
    SetEntry(seen, SortKey{case_sensitive, path}.Of(item), {});
    if (seen.size() > kept.size()) kept.push_back(item);
  }
  return Generator(std::move(kept));
}

template <bool kLargest>
Value ExtremeFilter(const Value& value, const Arguments& arguments) {
  const auto [case_sensitive, path] = arguments.Bind(U"case_sensitive", U"attribute");
  const List items = Sorted(Items(value), {case_sensitive, path}, /*reverse=*/kLargest);
  return items.empty() ? Value() : items[0];
}

Value FirstFilter(const Value& value, const Arguments& /*arguments*/) {
  const size_t taken = value.is(SequenceKind::kGenerator) ? value.sequence().taken : 0;
  const List items = Items(value);
  if (items.empty()) return Value::Undefined(U"the first item");
  if (value.is(SequenceKind::kGenerator)) value.sequence().taken = taken + 1;
  return items[0];
}

Value LengthFilter(const Value& value, const Arguments& /*arguments*/) { return Length(value); }

constexpr Builtin kSequenceFilters[] = {
    {U"select", SelectFilter<true, false>},
    {U"reject", SelectFilter<false, false>},
    {U"selectattr", SelectFilter<true, true>},
    {U"rejectattr", SelectFilter<false, true>},
    {U"map", MapFilter},
    {U"join", JoinFilter},
    {U"unique", UniqueFilter},
    {U"min", ExtremeFilter<false>},
    {U"max", ExtremeFilter<true>},
    {U"length", LengthFilter},
    {U"count", LengthFilter},
    {U"first", FirstFilter},
    {U"last",
     [](const Value& value, const Arguments&) {
       return Length(value) == 0 ? Value::Undefined(U"the last item") : Items(value).back();
     }},
    {U"list", [](const Value& value, const Arguments&) { return Value(Items(value)); }},
    {U"items", [](const Value& value,
                  const Arguments&) { return Generator(value.is_defined() ? PairsOf(value.dict()) : List()); }},
    {U"reverse",
     [](const Value& value, const Arguments&) {
       const Value reversed = GetSlice(value.is(Type::kString) ? value : Items(value), nullptr, nullptr, -1);
       return value.is(Type::kString) || value.is(SequenceKind::kGenerator) ? reversed : Generator(Items(reversed));
     }},
    {U"sort",
     [](const Value& value, const Arguments& arguments) {
       const auto [reverse, case_sensitive, path] = arguments.Bind(U"reverse", U"case_sensitive", U"attribute");
       return Value(Sorted(Items(value), {case_sensitive, path}, IsTrue(reverse)));
     }},
    {U"dictsort",
     [](const Value& value, const Arguments& arguments) {
       const auto [case_sensitive, by, reverse] = arguments.Bind(U"case_sensitive", U"by", U"reverse");
       const Value place = OptionalString(by) == U"value" ? 1 : 0;
       return Value(Sorted(PairsOf(value.dict()), {case_sensitive, place}, IsTrue(reverse)));
     }},
    {U"sum",
     [](const Value& value, const Arguments& arguments) {
       const auto [path, start] = arguments.Bind(U"attribute", U"start");
       Value total = start.value_or(0);
       for (const Value& item : Items(value)) total = ApplyBinary(U"+", total, Follow(item, path));
       return total;
     }},
};

}  // namespace

std::span<const Builtin> SequenceFilters() { return kSequenceFilters; }

}  // namespace tare::jinja
