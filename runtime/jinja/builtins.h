#pragma once

// What a template can call: Python's methods, Jinja's filters, tests and globals, and what transformers adds. Each kind
// is a table. A name that is in none is refused when it is reached.

#include <algorithm>

#include "runtime/jinja/value.h"

namespace tare::jinja {

// Bound to `object`. A method that would change it is undefined, as in the sandbox.
std::optional<Value> FindMethod(const Value& object, StringView name);
Value ApplyFilter(StringView name, const Value& value, const Arguments& arguments);
bool ApplyTest(StringView name, const Value& value, const Arguments& arguments);
// `namespace` is not here, since the interpreter owns what it makes.
std::optional<Value> FindGlobal(StringView name);

// A row of a table.
struct Builtin {
  StringView name;
  Value (*call)(const Value& self, const Arguments& arguments);
};

inline const Builtin* FindBuiltin(std::span<const Builtin> table, StringView name) {
  const auto found = std::ranges::find(table, name, &Builtin::name);
  return found != table.end() ? &*found : nullptr;
}

// The filters that take a sequence.
std::span<const Builtin> SequenceFilters();
// As Python's dict(...) reads its arguments.
Dict MakeDict(const Arguments& arguments);
// A tuple of the key and the value for each entry.
List PairsOf(const Dict& dict);

}  // namespace tare::jinja
