#pragma once

// Python's values, as far as templates use them. As in Jinja's immutable sandbox, only a namespace can be changed, so
// copies share their contents.

#include <array>
#include <compare>
#include <functional>
#include <span>
#include <variant>

#include "runtime/jinja/marked_string.h"

namespace tare::jinja {

class Value;
struct Arguments;
struct Sequence;
struct Loop;

using List = Vector<Value>;
using Dict = Vector<std::pair<Value, Value>>;  // in the order of insertion
using Function = std::function<Value(const Arguments&)>;

struct Namespace;  // the interpreter owns these, so one may hold itself

enum class SequenceKind {
  kList,
  kTuple,
  kRange,
  kView,       // of a dict: has a length, but no indices
  kGenerator,  // from `map`, `select` and the like: always true, and gives each item once
};

class Value {
 public:
  enum class Type { kUndefined, kNone, kBool, kInt, kFloat, kString, kSequence, kDict, kNamespace, kLoop, kFunction };

  Value() = default;
  Value(std::nullptr_t none) : data_(none) {}
  template <std::integral Integer>
  Value(Integer number)
      : data_(static_cast<std::conditional_t<std::is_same_v<Integer, bool>, bool, int64_t>>(number)) {}
  Value(double number) : data_(number) {}
  Value(String text);
  Value(StringView text) : Value(String(text)) {}
  Value(const char32_t* text) : Value(String(text)) {}
  Value(List items, SequenceKind kind = SequenceKind::kList);
  Value(Dict entries);
  explicit Value(Namespace* attributes) : data_(attributes) {}
  explicit Value(Loop loop);
  explicit Value(Function function);
  // For a function that holds a value.
  Value(Function function, const Value& captured);

  // `name` is for the error that using it causes.
  static Value Undefined(StringView name);
  // From `safe` or `escape`. Text that is added to it gets escaped.
  static Value Markup(String text);

  Type type() const { return static_cast<Type>(data_.index()); }
  bool is(Type wanted) const { return type() == wanted; }
  bool is(SequenceKind wanted) const;
  bool is_defined() const { return !is(Type::kUndefined); }
  bool is_integer() const { return is(Type::kBool) || is(Type::kInt); }
  bool is_number() const { return is_integer() || is(Type::kFloat); }
  bool is_markup() const { return is_markup_; }

  // Each fails on a value of another type.
  int64_t integer() const;
  double number() const;
  StringView string() const;
  const Sequence& sequence() const;
  const Dict& dict() const;
  Namespace& attributes() const;
  const Loop& loop() const;
  const Function& function() const;

  // Fails with "expected <what>, but ...".
  [[noreturn]] void FailAsNot(std::string_view what) const;

 private:
  template <typename T>
  using Shared = std::shared_ptr<const T>;
  struct Missing {
    Shared<String> name;
  };

  template <typename T>
  const T& Get(std::string_view what) const;
  void Holds(const Value& inner);

  // In the order of Type.
  std::variant<Missing, std::nullptr_t, bool, int64_t, double, Shared<String>, Shared<Sequence>, Shared<Dict>,
               Namespace*, Shared<Loop>, Shared<Function>>
      data_;
  uint16_t depth_ = 0;  // bounds the recursion of its destructor
  bool is_markup_ = false;
};

struct Sequence {
  List items;
  SequenceKind kind;
  mutable size_t taken = 0;  // of a generator
};

struct Namespace {
  Dict entries;
};

struct Loop {
  Value items;
  size_t index;
};

struct Arguments {
  List positional;
  Dict named;

  // By position or by name. Those that are not given are empty, and any other argument is an error.
  template <typename... Names>
  std::array<std::optional<Value>, sizeof...(Names)> Bind(const Names&... names) const {
    std::array<std::optional<Value>, sizeof...(Names)> bound;
    BindInto(std::array<StringView, sizeof...(Names)>{names...}, bound);
    return bound;
  }

 private:
  void BindInto(std::span<const StringView> names, std::span<std::optional<Value>> bound) const;
};

const Value& Required(const std::optional<Value>& argument);
// An argument that is absent or None is empty.
std::optional<StringView> OptionalString(const std::optional<Value>& argument);
// One that is absent, None or negative is kNoLimit.
size_t OptionalLimit(const std::optional<Value>& argument);

bool IsTrue(const Value& value);
inline bool IsTrue(const std::optional<Value>& argument) { return argument && IsTrue(*argument); }
bool Equal(const Value& a, const Value& b);
std::partial_ordering Compare(const Value& a, const Value& b);
size_t Length(const Value& value);
// What a loop over it gives. Uses a generator up.
List Items(const Value& value);

const Value* FindEntry(const Dict& dict, const Value& key);
void SetEntry(Dict& dict, Value key, Value value);

}  // namespace tare::jinja
