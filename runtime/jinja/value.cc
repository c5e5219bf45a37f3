#include "runtime/jinja/value.h"

#include <algorithm>
#include <utility>

namespace tare::jinja {
namespace {

using Type = Value::Type;

template <typename T>
std::shared_ptr<const T> Share(T contents) {
  return std::allocate_shared<T>(BudgetAllocator<T>(), std::move(contents));
}

}  // namespace

Value::Value(String text) : data_(Share(std::move(text))) {}

Value::Value(List items, SequenceKind kind) {
  for (const Value& item : items) Holds(item);
  data_ = Share(Sequence{std::move(items), kind});
}

Value::Value(Dict entries) {
  for (const auto& [key, value] : entries) {
    Holds(key);
    Holds(value);
  }
  data_ = Share(std::move(entries));
}

Value::Value(Loop loop) {
  Holds(loop.items);
  data_ = Share(std::move(loop));
}

Value::Value(Function function) : data_(Share(std::move(function))) {}
Value::Value(Function function, const Value& captured) : Value(std::move(function)) { Holds(captured); }

Value Value::Undefined(StringView name) {
  Value value;
  value.data_ = Missing{Share(String(name))};
  return value;
}

Value Value::Markup(String text) {
  Value value(std::move(text));
  value.is_markup_ = true;
  return value;
}

void Value::Holds(const Value& inner) {
  Budget::CheckDepth(inner.depth_ + 1);
  depth_ = std::max<uint16_t>(depth_, inner.depth_ + 1);
}

void Value::FailAsNot(std::string_view what) const {
  constexpr std::array kNames = {"undefined",  "None",   "a boolean",   "an integer", "a float",   "a string",
                                 "a sequence", "a dict", "a namespace", "a loop",     "a function"};
  if (const auto* missing = std::get_if<Missing>(&data_); missing != nullptr && missing->name != nullptr) {
    Fail("'", ToUtf8(*missing->name), "' is undefined");
  }
  Fail("expected ", what, ", but the value is ", kNames[data_.index()]);
}

template <typename T>
const T& Value::Get(std::string_view what) const {
  const T* found = std::get_if<T>(&data_);
  if (found == nullptr) FailAsNot(what);
  return *found;
}

bool Value::is(SequenceKind wanted) const { return is(Type::kSequence) && sequence().kind == wanted; }

int64_t Value::integer() const { return is(Type::kBool) ? int64_t{Get<bool>("")} : Get<int64_t>("an integer"); }
double Value::number() const { return is_integer() ? static_cast<double>(integer()) : Get<double>("a number"); }
const Sequence& Value::sequence() const { return *Get<Shared<Sequence>>("a sequence"); }
const Dict& Value::dict() const { return *Get<Shared<Dict>>("a dict"); }
Namespace& Value::attributes() const { return *Get<Namespace*>("a namespace"); }
const Loop& Value::loop() const { return *Get<Shared<Loop>>("a loop"); }
const Function& Value::function() const { return *Get<Shared<Function>>("a function"); }

StringView Value::string() const {
  const String& text = *Get<Shared<String>>("a string");
  Budget::Spend(text.size() * sizeof(char32_t) / kBytesPerStep);  // the caller may read all of it
  return text;
}

void Arguments::BindInto(std::span<const StringView> names, std::span<std::optional<Value>> bound) const {
  if (positional.size() > names.size()) Refuse("this call with more than ", names.size(), " argument(s)");
  std::ranges::copy(positional, bound.begin());
  for (const auto& [name, value] : named) {
    const size_t at = std::ranges::find(names, name.string()) - names.begin();
    if (at == names.size() || bound[at]) Refuse("this call with the argument '", ToUtf8(name.string()), "'");
    bound[at] = value;
  }
}

const Value& Required(const std::optional<Value>& argument) {
  if (!argument) Fail("an argument is missing");
  return *argument;
}

std::optional<StringView> OptionalString(const std::optional<Value>& argument) {
  return argument && !argument->is(Type::kNone) ? std::optional(argument->string()) : std::nullopt;
}

size_t OptionalLimit(const std::optional<Value>& argument) {
  if (!argument || argument->is(Type::kNone) || argument->integer() < 0) return kNoLimit;
  return static_cast<size_t>(std::min<uint64_t>(argument->integer(), kNoLimit));
}

bool IsTrue(const Value& value) {
  if (!value.is_defined() || value.is(Type::kNone)) return false;
  if (value.is_number()) return value.number() != 0;
  const bool has_length = value.is(Type::kString) || value.is(Type::kDict) || value.is(Type::kSequence);
  return !has_length || value.is(SequenceKind::kGenerator) || Length(value) != 0;
}

bool Equal(const Value& a, const Value& b) {
  Budget::Spend();
  if (a.is_number() && b.is_number()) return std::is_eq(Compare(a, b));
  if (a.type() != b.type()) return false;
  switch (a.type()) {
    case Type::kString:
      return a.string() == b.string();
    case Type::kSequence:
      if (a.is(SequenceKind::kGenerator)) return &a.sequence() == &b.sequence();
      if (a.is(SequenceKind::kView) && b.is(SequenceKind::kView)) Refuse("comparisons of a dict's views");
      return a.sequence().kind == b.sequence().kind &&
             std::ranges::equal(a.sequence().items, b.sequence().items, Equal);
    case Type::kDict:
      return a.dict().size() == b.dict().size() && std::ranges::all_of(a.dict(), [&](const auto& entry) {
               const Value* other = FindEntry(b.dict(), entry.first);
               return other != nullptr && Equal(entry.second, *other);
             });
    case Type::kNamespace:
      return &a.attributes() == &b.attributes();
    case Type::kLoop:
      return &a.loop() == &b.loop();
    case Type::kFunction:
      return &a.function() == &b.function();
    default:
      return true;  // both undefined, or both None
  }
}

std::partial_ordering Compare(const Value& a, const Value& b) {
  Budget::Spend();
  if (a.is_integer() && b.is_integer()) return a.integer() <=> b.integer();
  if (a.is(Type::kString)) return a.string().compare(b.string()) <=> 0;
  if (!a.is(SequenceKind::kList) && !a.is(SequenceKind::kTuple)) return a.number() <=> b.number();
  if (!b.is(a.sequence().kind)) b.FailAsNot("a sequence of the same kind");
  const List &left = a.sequence().items, &right = b.sequence().items;
  const auto [x, y] = std::ranges::mismatch(left, right, Equal);
  return x != left.end() && y != right.end() ? Compare(*x, *y) : left.size() <=> right.size();
}

size_t Length(const Value& value) {
  if (!value.is_defined()) return 0;
  if (value.is(Type::kString)) return value.string().size();
  if (value.is(Type::kDict)) return value.dict().size();
  if (value.is(Type::kLoop)) return Length(value.loop().items);
  if (value.is(SequenceKind::kGenerator)) Fail("a generator has no length");
  return value.sequence().items.size();
}

List Items(const Value& value) {
  List items;
  if (value.is(Type::kString)) {
    for (const char32_t character : value.string()) items.emplace_back(String(1, character));
  } else if (value.is(Type::kDict)) {
    for (const auto& entry : value.dict()) items.push_back(entry.first);
  } else if (value.is_defined()) {
    const Sequence& sequence = value.sequence();
    items.assign(sequence.items.begin() + static_cast<ptrdiff_t>(sequence.taken), sequence.items.end());
    if (sequence.kind == SequenceKind::kGenerator) sequence.taken = sequence.items.size();
  }
  Budget::Spend(items.size());
  return items;
}

const Value* FindEntry(const Dict& dict, const Value& key) {
  const auto found = std::ranges::find_if(dict, [&](const auto& entry) { return Equal(entry.first, key); });
  return found != dict.end() ? &found->second : nullptr;
}

void SetEntry(Dict& dict, Value key, Value value) {
  for (auto& entry : dict) {
    if (!Equal(entry.first, key)) continue;
    entry.second = std::move(value);
    return;
  }
  dict.emplace_back(std::move(key), std::move(value));
}

}  // namespace tare::jinja
