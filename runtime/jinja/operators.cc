#include "runtime/jinja/operators.h"

#include <algorithm>
#include <cmath>

#include "runtime/jinja/builtins.h"
#include "runtime/jinja/printing.h"

namespace tare::jinja {
namespace {

using Type = Value::Type;

bool IsListOrTuple(const Value& value) { return value.is(SequenceKind::kList) || value.is(SequenceKind::kTuple); }

bool HasIndices(const Value& value) {
  return value.is(Type::kString) || IsListOrTuple(value) || value.is(SequenceKind::kRange);
}

Value Concatenate(const Value& a, const Value& b) {
  if (a.is(Type::kString)) {
    if (!a.is_markup() && !b.is_markup()) return String(a.string()).append(b.string());
    const auto escaped = [](const Value& text) { return text.is_markup() ? Str(text) : EscapeHtml(text.string()); };
    return Value::Markup(escaped(a) + escaped(b));
  }
  if (!b.is(a.sequence().kind)) b.FailAsNot("a sequence of the same kind");
  List items = Items(a);
  items.insert(items.end(), b.sequence().items.begin(), b.sequence().items.end());
  return {std::move(items), a.sequence().kind};
}

Value Repeat(const Value& repeated, int64_t count) {
  const auto repeat = [&](const auto& items, auto result) {
    for (int64_t i = 0; i < count && !items.empty(); ++i) result.insert(result.end(), items.begin(), items.end());
    return result;
  };
  if (repeated.is_markup()) return Value::Markup(repeat(repeated.string(), String()));
  if (repeated.is(Type::kString)) return repeat(repeated.string(), String());
  return {repeat(repeated.sequence().items, List()), repeated.sequence().kind};
}

int64_t IntegerArithmetic(StringView name, int64_t a, int64_t b) {
  int64_t result = 1;
  bool overflows = false;
  if (name == U"+") {
    overflows = __builtin_add_overflow(a, b, &result);
  } else if (name == U"-") {
    overflows = __builtin_sub_overflow(a, b, &result);
  } else if (name == U"*") {
    overflows = __builtin_mul_overflow(a, b, &result);
  } else if (name == U"**") {
    for (; b > 0 && !overflows; --b, Budget::Spend()) overflows = __builtin_mul_overflow(result, a, &result);
  } else if (overflows = a == INT64_MIN && b == -1; !overflows) {
    // Python rounds a quotient down, and C++ toward zero.
    const bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
    result = name == U"//" ? a / b - (rounded_up ? 1 : 0) : a % b + (rounded_up ? b : 0);
  }
  if (overflows) Refuse("integers of more than 64 bits");
  return result;
}

double FloatArithmetic(StringView name, double a, double b) {
  if (name == U"+") return a + b;
  if (name == U"-") return a - b;
  if (name == U"*") return a * b;
  if (name == U"/") return a / b;
  if (name != U"**") {
    const double toward_zero = std::fmod(a, b);
    const bool wraps = toward_zero != 0 && (toward_zero < 0) != (b < 0);
    if (name == U"%") return wraps ? toward_zero + b : std::copysign(toward_zero, b);
    const double quotient = std::round((a - toward_zero) / b) - (wraps ? 1 : 0);
    return quotient == 0 ? std::copysign(0.0, a / b) : quotient;
  }
  if (!std::isfinite(std::pow(a, b))) Refuse("a power that is no real number");
  return std::pow(a, b);
}

bool Contains(const Value& container, const Value& item) {
  if (container.is(Type::kString)) return Find(container.string(), item.string()) != kNotFound;
  if (container.is(Type::kDict)) return FindEntry(container.dict(), item) != nullptr;
  if (!container.is_defined()) return false;
  const Sequence& sequence = container.sequence();
  size_t at = sequence.taken;
  while (at < sequence.items.size() && !Equal(sequence.items[at], item)) ++at;
  if (sequence.kind == SequenceKind::kGenerator) sequence.taken = std::min(at + 1, sequence.items.size());
  return at < sequence.items.size();
}

std::optional<Value> LoopAttribute(const Loop& loop, StringView name) {
  const List& items = loop.items.sequence().items;
  const size_t index = loop.index, left = items.size() - index;
  if (name == U"index0") return index;
  if (name == U"index") return index + 1;
  if (name == U"first") return index == 0;
  if (name == U"last") return left == 1;
  if (name == U"length") return items.size();
  if (name == U"revindex") return left;
  if (name == U"revindex0") return left - 1;
  if (name == U"previtem" && index > 0) return items[index - 1];
  if (name == U"nextitem" && left > 1) return items[index + 1];
  if (name == U"depth" || name == U"depth0") return name == U"depth" ? 1 : 0;
  if (name == U"changed") Refuse("loop.changed");
  if (name != U"cycle") return std::nullopt;
  return Value(Function([index](const Arguments& arguments) {
    if (arguments.positional.empty()) Fail("loop.cycle has no items");
    return arguments.positional[index % arguments.positional.size()];
  }));
}

// What Python's getattr finds.
std::optional<Value> OwnAttribute(const Value& object, StringView name) {
  if (!object.is_defined()) object.FailAsNot("an object");
  if (object.is(Type::kLoop)) return LoopAttribute(object.loop(), name);
  if (!object.is(Type::kNamespace)) return FindMethod(object, name);
  // The sandbox hides names that begin with an underscore.
  const Value* found = name.starts_with('_') ? nullptr : FindEntry(object.attributes().entries, name);
  return found != nullptr ? std::optional(*found) : std::nullopt;
}

std::optional<Value> OwnItem(const Value& object, const Value& key) {
  if (!object.is_defined()) object.FailAsNot("an object");
  if (object.is(Type::kDict)) {
    const Value* found = FindEntry(object.dict(), key);
    return found != nullptr ? std::optional(*found) : std::nullopt;
  }
  if (!HasIndices(object) || !key.is_integer()) return std::nullopt;
  const auto size = static_cast<int64_t>(Length(object));
  if (key.integer() < -size || key.integer() >= size) return std::nullopt;
  const auto at = static_cast<size_t>(key.integer() + (key.integer() < 0 ? size : 0));
  return object.is(Type::kString) ? Value(object.string().substr(at, 1)) : object.sequence().items[at];
}

}  // namespace

Value ApplyBinary(StringView name, const Value& a, const Value& b) {
  if (name == U"~") return Str(a) + Str(b);
  const auto is_run = [](const Value& value) { return value.is(Type::kString) || IsListOrTuple(value); };
  if (name == U"+" && is_run(a)) return Concatenate(a, b);
  if (name == U"*" && (is_run(a) || is_run(b))) return is_run(a) ? Repeat(a, b.integer()) : Repeat(b, a.integer());
  if (name == U"%" && a.is(Type::kString) && !a.is_markup()) {
    return FormatWithPercent(a.string(), b.is(SequenceKind::kTuple) ? Items(b) : List{b});
  }
  const double x = a.number(), y = b.number();
  if (y == 0 && (name == U"/" || name == U"//" || name == U"%")) Fail("division by zero");
  const bool gives_integer = a.is_integer() && b.is_integer() && name != U"/" && (name != U"**" || y >= 0);
  return gives_integer ? Value(IntegerArithmetic(name, a.integer(), b.integer())) : FloatArithmetic(name, x, y);
}

bool ApplyComparison(StringView name, const Value& a, const Value& b) {
  if (name == U"==" || name == U"!=") return Equal(a, b) == (name == U"==");
  if (name == U"in" || name == U"not in") return Contains(b, a) == (name == U"in");
  const std::partial_ordering order = name.starts_with('<') ? Compare(a, b) : Compare(b, a);
  return name.ends_with('=') ? std::is_lteq(order) : std::is_lt(order);
}

Value GetAttribute(const Value& object, StringView name) {
  if (std::optional<Value> found = OwnAttribute(object, name)) return *std::move(found);
  if (std::optional<Value> found = OwnItem(object, name)) return *std::move(found);
  return Value::Undefined(name);
}

Value GetItem(const Value& object, const Value& key) {
  if (std::optional<Value> found = OwnItem(object, key)) return *std::move(found);
  if (!key.is(Type::kString)) return key.is_integer() ? Value::Undefined(U"item " + Str(key)) : Value();
  if (std::optional<Value> found = OwnAttribute(object, key.string())) return *std::move(found);
  return Value::Undefined(key.string());
}

Value GetSlice(const Value& object, const Value& start, const Value& stop, const Value& step) {
  if (!HasIndices(object)) object.FailAsNot("a string or a list");
  const auto size = static_cast<int64_t>(Length(object));
  const int64_t stride = step.is(Type::kNone) ? 1 : std::clamp(step.integer(), -size - 1, size + 1);
  if (stride == 0) Fail("a slice's step is 0");
  const int64_t lowest = stride > 0 ? 0 : -1, highest = lowest + size;
  const auto place = [&](const Value& bound, int64_t fallback) {
    if (bound.is(Type::kNone)) return fallback;
    return std::clamp(bound.integer() + (bound.integer() < 0 ? size : 0), lowest, highest);
  };
  const int64_t begin = place(start, stride > 0 ? lowest : highest), end = place(stop, stride > 0 ? highest : lowest);
  const auto pick = [&](const auto& items, auto result) {
    for (int64_t i = begin; stride > 0 ? i < end : i > end; i += stride) result.push_back(items[i]);
    return result;
  };
  if (object.is_markup()) return Value::Markup(pick(object.string(), String()));
  if (object.is(Type::kString)) return pick(object.string(), String());
  return {pick(object.sequence().items, List()), object.sequence().kind};
}

}  // namespace tare::jinja
