#pragma once

#include "runtime/jinja/value.h"

namespace tare::jinja {

// + - * / // % ** ~
Value ApplyBinary(StringView name, const Value& a, const Value& b);
// == != < <= > >= in, and "not in"
bool ApplyComparison(StringView name, const Value& a, const Value& b);

// `object.name` prefers a method to an entry, and `object[key]` an entry to a method. What is missing is undefined.
Value GetAttribute(const Value& object, StringView name);
Value GetItem(const Value& object, const Value& key);
Value GetSlice(const Value& object, const Value& start, const Value& stop, const Value& step);

}  // namespace tare::jinja
