#include "backend/graph/size.h"

#include <bit>

namespace tare {
namespace {

using Monomial = Formula::Monomial;
using Polynomial = Formula::Polynomial;

// Past these a polynomial stays an unknown, so that no model can make the algebra slow.
constexpr size_t kMostTerms = 12;
constexpr size_t kHighestDegree = 8;

int64_t Saturate(int64_t number) { return std::clamp(number, -Size::kLimit, Size::kLimit); }

int64_t Times(int64_t a, int64_t b) {
  int64_t product = 0;
  if (!__builtin_mul_overflow(a, b, &product)) return Saturate(product);
  return (a < 0) == (b < 0) ? Size::kLimit : -Size::kLimit;
}

int64_t Calculate(Formula::Kind kind, int64_t a, int64_t b) {
  switch (kind) {
    case Formula::kSum:
      return Saturate(a + b);
    case Formula::kDifference:
      return Saturate(a - b);
    case Formula::kProduct:
      return Times(a, b);
    case Formula::kQuotient:
      return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
    case Formula::kSmaller:
      return std::min(a, b);
    case Formula::kLarger:
      return std::max(a, b);
    case Formula::kBroadcast:
      return a == 1 ? b : a;
    case Formula::kAxis:
    case Formula::kElement:
    case Formula::kPolynomial:
      break;
  }
  return 0;
}

struct Interval {
  int64_t least, most;
};

Interval Bound(Formula::Kind kind, Interval a, Interval b) {
  if (kind == Formula::kBroadcast) return {std::min(a.least, b.least), std::max(a.most, b.most)};
  if (kind == Formula::kQuotient && b.least <= 0) {
    return a.least >= 0 && b.least == 0 ? Interval{0, a.most} : Interval{-Size::kLimit, Size::kLimit};
  }
  const auto [least, most] = std::minmax({Calculate(kind, a.least, b.least), Calculate(kind, a.least, b.most),
                                          Calculate(kind, a.most, b.least), Calculate(kind, a.most, b.most)});
  return {least, most};
}

int64_t Sum(const Polynomial& terms, const auto& value_of) {
  int64_t sum = 0;
  for (const auto& [monomial, coefficient] : terms) {
    int64_t product = coefficient;
    for (const uint32_t factor : monomial) product = Times(product, value_of(factor));
    sum = Saturate(sum + product);
  }
  return sum;
}

// sum += coefficient * monomial * terms
void AddMultiple(Polynomial& sum, const Polynomial& terms, int64_t coefficient, const Monomial& monomial = {}) {
  for (const auto& [own, own_coefficient] : terms) {
    Monomial product;
    std::ranges::merge(own, monomial, std::back_inserter(product));
    int64_t& total = sum[product];
    total = Saturate(total + Times(own_coefficient, coefficient));
    if (total == 0) sum.erase(product);
  }
}

Monomial Without(const Monomial& whole, const Monomial& part) {
  Monomial rest;
  std::ranges::set_difference(whole, part, std::back_inserter(rest));
  return rest;
}

}  // namespace

Size Size::Of(const Formula& formula) {
  Size size;
  size.bits_ = static_cast<int64_t>(std::bit_cast<uintptr_t>(&formula) | 1);
  return size;
}

const Formula& Size::formula() const { return *std::bit_cast<const Formula*>(static_cast<uintptr_t>(bits_ - 1)); }

int64_t Size::least() const { return is_number() ? number() : formula().least; }
int64_t Size::most() const { return is_number() ? number() : formula().most; }
int64_t Size::declared() const { return is_number() ? number() : formula().declared; }
bool Size::depends_on_data() const { return !is_number() && formula().depends_on_data; }
int64_t Size::In(std::span<const int64_t> numbers) const { return is_number() ? number() : numbers[formula().index]; }

Size operator+(Size a, Size b) { return SizeTable::Apply(Formula::kSum, a, b); }
Size operator-(Size a, Size b) { return SizeTable::Apply(Formula::kDifference, a, b); }
Size operator*(Size a, Size b) { return b == 1 ? a : a == 1 ? b : SizeTable::Apply(Formula::kProduct, a, b); }
Size operator/(Size a, Size b) { return SizeTable::Apply(Formula::kQuotient, a, b); }
Size Smaller(Size a, Size b) { return SizeTable::Apply(Formula::kSmaller, a, b); }
Size Larger(Size a, Size b) { return SizeTable::Apply(Formula::kLarger, a, b); }

std::optional<Size> ExactQuotient(Size a, Size b) {
  if (b == 0) return std::nullopt;
  const Size quotient = a / b;
  return quotient * b == a ? std::optional(quotient) : std::nullopt;
}

Size ElementCount(const Extents& extents) {
  Size fixed = 1, varying = 1;  // multiplied separately, which creates fewer formulas
  for (const Size extent : extents) {
    Size& product = extent.is_number() ? fixed : varying;
    product = product * extent;
  }
  return fixed * varying;
}

Shape DeclaredShape(const Extents& extents) {
  Shape shape;
  for (const Size extent : extents) shape.push_back(std::clamp<int64_t>(extent.declared(), 0, kMaxExtent + 1));
  return shape;
}

Size SizeTable::InputAxis(AxisId id, size_t declared) {
  if (is_exported_ && declared <= 1) return declared;
  if (const auto tie = ties_.find(id); tie != ties_.end()) {
    return axes_[id] = tie->second.number ? *tie->second.number : axes_[tie->second.axis];
  }
  return axes_[id] = Add({.kind = Formula::kAxis,
                          .a = id.first,
                          .b = id.second,
                          .least = is_exported_ ? 1 : 0,
                          .most = static_cast<int64_t>(is_exported_ ? declared : kMaxExtent),
                          .declared = static_cast<int64_t>(declared)});
}

Size SizeTable::NewElement() {
  return Add({.kind = Formula::kElement, .least = -Size::kLimit, .most = Size::kLimit, .depends_on_data = true});
}

Size SizeTable::Broadcast(Size a, Size b, uint32_t node) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  const bool are_equal = is_exported_ && a.most() > 1 && b.most() > 1;
  if (are_equal) RequireEqual(a, b, node);
  if (b.is_number()) return b;
  return are_equal || a.is_number() ? a : Apply(Formula::kBroadcast, a, b);
}

void SizeTable::RequireEqual(Size a, Size b, uint32_t node) {
  if (a == b || !required_zeros_.insert(a - b).second) return;
  requirements_.push_back({a, b, node});
  if (is_exported_) NoteTie(TermsOf(a - b));
}

// Finds "c x = c y" and "c x = d", after dividing out what both sides share.
void SizeTable::NoteTie(const Polynomial& zero) {
  if (zero.size() != 2) return;
  const auto& [low, low_coefficient] = *zero.begin();
  const auto& [high, high_coefficient] = *zero.rbegin();
  const auto axis_in = [&](const Monomial& monomial) -> std::optional<AxisId> {
    if (monomial.size() != 1 || formulas_[monomial[0]].kind != Formula::kAxis) return std::nullopt;
    return AxisId(formulas_[monomial[0]].a.number(), formulas_[monomial[0]].b.number());
  };
  const Monomial other = Without(low, high);
  const std::optional<AxisId> x = axis_in(Without(high, low)), y = axis_in(other);
  if (x && y && low_coefficient == -high_coefficient) {
    ties_.try_emplace(std::max(*x, *y), Tie{.axis = std::min(*x, *y)});
  } else if (x && other.empty() && low_coefficient % high_coefficient == 0) {
    const int64_t number = -low_coefficient / high_coefficient;
    if (number >= 0 && number <= axes_[*x].most()) ties_.try_emplace(*x, Tie{.number = number});
  }
}

void SizeTable::Evaluate(std::span<const Shape> inputs, std::vector<int64_t>& numbers) const {
  numbers.resize(formulas_.size());
  for (const Formula& f : formulas_) {
    if (f.kind == Formula::kAxis) {
      numbers[f.index] = static_cast<int64_t>(inputs[f.a.number()][f.b.number()]);
    } else if (f.kind == Formula::kPolynomial) {
      numbers[f.index] = Sum(f.terms, [&](uint32_t factor) { return numbers[factor]; });
    } else {
      numbers[f.index] = Calculate(f.kind, f.a.In(numbers), f.b.In(numbers));
    }
  }
}

Status SizeTable::CheckBounds(std::span<const int64_t> numbers) const {
  for (const auto& [id, axis] : axes_) {
    if (axis.In(numbers) >= axis.least() && axis.In(numbers) <= axis.most()) continue;
    return BadArgument("axis ", id.second, " of input ", id.first, " is ", axis.In(numbers), " long, but must be from ",
                       axis.least(), " to ", axis.most());
  }
  return {};
}

Status SizeTable::CheckRequirements(std::span<const int64_t> numbers) const {
  for (const auto& [a, b, node] : requirements_) {
    if (a.In(numbers) == b.In(numbers)) continue;
    return BadArgument("node ", node, ": at these input shapes it has a size of ", a.In(numbers), " where it needs ",
                       b.In(numbers));
  }
  return {};
}

Size SizeTable::Apply(Formula::Kind kind, Size a, Size b) {
  if (a.is_number() && b.is_number()) return Calculate(kind, a.number(), b.number());
  SizeTable& table = TableOf(a, b);
  const auto [result, is_new] = table.results_.try_emplace({kind, a, b});
  if (is_new) result->second = table.Simplify(kind, a, b);
  return result->second;
}

// Long division.
std::optional<Size> SizeTable::Divide(Size a, Size b) {
  const Polynomial divisor = TermsOf(b);
  const auto& [lead, lead_coefficient] = *divisor.rbegin();
  Polynomial rest = TermsOf(a), quotient;
  for (size_t steps = 0; !rest.empty(); ++steps) {
    const auto [top, coefficient] = *rest.rbegin();
    if (steps == kMostTerms || coefficient % lead_coefficient != 0 || !std::ranges::includes(top, lead)) return {};
    quotient[Without(top, lead)] = coefficient / lead_coefficient;
    AddMultiple(rest, divisor, -coefficient / lead_coefficient, Without(top, lead));
  }
  return Intern(quotient);
}

Polynomial SizeTable::TermsOf(Size size) {
  if (size == 0) return {};
  if (size.is_number()) return {{Monomial(), size.number()}};
  const Formula& formula = size.formula();
  return formula.kind == Formula::kPolynomial ? formula.terms : Polynomial{{Monomial{formula.index}, 1}};
}

Size SizeTable::Add(Formula formula) {
  formula.index = formulas_.size();
  formula.table = this;
  return Size::Of(formulas_.emplace_back(std::move(formula)));
}

Size SizeTable::Intern(const Polynomial& terms) {
  if (terms.empty()) return 0;
  const auto& [top, coefficient] = *terms.rbegin();
  if (top.empty()) return coefficient;
  if (terms.size() == 1 && top.size() == 1 && coefficient == 1) return Size::Of(formulas_[top[0]]);
  const auto [known, is_new] = polynomials_.try_emplace(terms);
  if (!is_new) return known->second;

  Formula formula{.kind = Formula::kPolynomial, .terms = terms};
  formula.declared = Sum(terms, [&](uint32_t factor) { return formulas_[factor].declared; });
  for (const auto& [monomial, multiple] : terms) {
    Interval term{multiple, multiple};
    for (const uint32_t factor : monomial) {
      term = Bound(Formula::kProduct, term, {formulas_[factor].least, formulas_[factor].most});
      formula.depends_on_data |= formulas_[factor].depends_on_data;
    }
    formula.least = Saturate(formula.least + term.least);
    formula.most = Saturate(formula.most + term.most);
  }
  return known->second = Add(std::move(formula));
}

Size SizeTable::Unknown(Formula::Kind kind, Size a, Size b) {
  const auto [least, most] = Bound(kind, {a.least(), a.most()}, {b.least(), b.most()});
  if (least == most) return least;
  return Add({.kind = kind,
              .a = a,
              .b = b,
              .least = least,
              .most = most,
              .declared = Calculate(kind, a.declared(), b.declared()),
              .depends_on_data = a.depends_on_data() || b.depends_on_data()});
}

// Whole multiples of the divisor come out, so that (x - 1) / 2 + 1 and (x + 1) / 2 are one size.
Size SizeTable::RoundedQuotient(Size a, Size b) {
  if (b == 0) return 0;
  if (const std::optional<Size> exact = Divide(a, b)) return *exact;
  if (!b.is_number() || b.number() < 0) return Unknown(Formula::kQuotient, a, b);
  Polynomial whole;
  for (const auto& [monomial, coefficient] : TermsOf(a)) {
    const int64_t share = Calculate(Formula::kQuotient, coefficient, b.number());
    if (share != 0 && (monomial.empty() || coefficient % b.number() == 0)) whole[monomial] = share;
  }
  if (whole.empty()) return Unknown(Formula::kQuotient, a, b);
  Polynomial rest = TermsOf(a);
  AddMultiple(rest, whole, -b.number());
  return Intern(whole) + Intern(rest) / b;
}

Size SizeTable::Simplify(Formula::Kind kind, Size a, Size b) {
  if (kind == Formula::kQuotient) return RoundedQuotient(a, b);
  if (kind == Formula::kBroadcast) return Unknown(kind, a, b);
  if (kind == Formula::kSmaller || kind == Formula::kLarger) {
    if (IsAlwaysAtMost(a, b)) return kind == Formula::kSmaller ? a : b;
    if (IsAlwaysAtMost(b, a)) return kind == Formula::kSmaller ? b : a;
    return Unknown(kind, a, b);
  }
  Polynomial result;
  if (kind == Formula::kProduct) {
    for (const auto& [monomial, coefficient] : TermsOf(a)) AddMultiple(result, TermsOf(b), coefficient, monomial);
  } else {
    result = TermsOf(a);
    AddMultiple(result, TermsOf(b), kind == Formula::kSum ? 1 : -1);
  }
  const bool is_small =
      result.size() <= kMostTerms && (result.empty() || result.rbegin()->first.size() <= kHighestDegree);
  return is_small ? Intern(result) : Unknown(kind, a, b);
}

}  // namespace tare
