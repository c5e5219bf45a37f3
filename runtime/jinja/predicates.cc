// Jinja's tests: what may follow `is`.

#include "runtime/jinja/builtins.h"
#include "runtime/jinja/operators.h"
#include "runtime/jinja/printing.h"

namespace tare::jinja {
namespace {

using Type = Value::Type;

// Python's Undefined has a length and items too.
bool IsContainer(const Value& value) {
  return !value.is_defined() || value.is(Type::kString) || value.is(Type::kSequence) || value.is(Type::kDict);
}

bool HasRemainder(const Value& value, const Value& divisor, int remainder) {
  return Equal(ApplyBinary(U"%", value, divisor), remainder);
}

struct Predicate {
  StringView name;
  bool (*holds)(const Value& value);
};

constexpr Predicate kPredicates[] = {
    {U"defined", [](const Value& value) { return value.is_defined(); }},
    {U"undefined", [](const Value& value) { return !value.is_defined(); }},
    {U"none", [](const Value& value) { return value.is(Type::kNone); }},
    {U"boolean", [](const Value& value) { return value.is(Type::kBool); }},
    {U"true", [](const Value& value) { return value.is(Type::kBool) && IsTrue(value); }},
    {U"false", [](const Value& value) { return value.is(Type::kBool) && !IsTrue(value); }},
    {U"integer", [](const Value& value) { return value.is(Type::kInt); }},
    {U"float", [](const Value& value) { return value.is(Type::kFloat); }},
    {U"number", [](const Value& value) { return value.is_number(); }},
    {U"string", [](const Value& value) { return value.is(Type::kString); }},
    {U"escaped", [](const Value& value) { return value.is_markup(); }},
    {U"mapping", [](const Value& value) { return value.is(Type::kDict); }},
    {U"iterable", [](const Value& value) { return IsContainer(value) || value.is(Type::kLoop); }},
    {U"sequence",
     [](const Value& value) {
       return IsContainer(value) && !value.is(SequenceKind::kView) && !value.is(SequenceKind::kGenerator);
     }},
    {U"callable",
     [](const Value& value) { return !value.is_defined() || value.is(Type::kFunction) || value.is(Type::kLoop); }},
    {U"odd", [](const Value& value) { return HasRemainder(value, 2, 1); }},
    {U"even", [](const Value& value) { return HasRemainder(value, 2, 0); }},
    {U"lower",
     [](const Value& value) { return std::ranges::any_of(Str(value), IsLower) && ToLower(Str(value)) == Str(value); }},
    {U"upper",
     [](const Value& value) { return std::ranges::any_of(Str(value), IsUpper) && ToUpper(Str(value)) == Str(value); }},
};

struct Comparison {
  StringView name, symbol;
};

constexpr Comparison kComparingTests[] = {
    {U"eq", U"=="}, {U"equalto", U"=="}, {U"ne", U"!="},         {U"lt", U"<"},  {U"lessthan", U"<"},
    {U"le", U"<="}, {U"gt", U">"},       {U"greaterthan", U">"}, {U"ge", U">="}, {U"in", U"in"}};

}  // namespace

bool ApplyTest(StringView name, const Value& value, const Arguments& arguments) {
  for (const Predicate& predicate : kPredicates) {
    if (predicate.name != name) continue;
    arguments.Bind();
    return predicate.holds(value);
  }
  const auto [other] = arguments.Bind(U"other");
  for (const Comparison& comparison : kComparingTests) {
    if (name == comparison.name || name == comparison.symbol) {
      return ApplyComparison(comparison.symbol, value, Required(other));
    }
  }
  if (name == U"divisibleby") return HasRemainder(value, Required(other), 0);
  // Only these have one identity for each value.
  if (name == U"sameas" && (Required(other).is(Type::kBool) || other->is(Type::kNone))) {
    return value.type() == other->type() && Equal(value, *other);
  }
  Refuse("the test '", ToUtf8(name), "'");
}

}  // namespace tare::jinja
