// Sizes that depend on the shapes of a graph's inputs.
//
// A pass may drop a reshape, or match attention across one, only if that is right at every input shape. So each extent
// is a polynomial in the inputs' extents, kept in one normal form: sizes that algebra shows to be equal are the same
// eight bytes. What is no polynomial, such as a quotient or a minimum, counts as one more unknown. Whatever the algebra
// assumed is recorded as a requirement, which is checked when real shapes arrive.
#pragma once

#include <concepts>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <tuple>
#include <vector>

#include "backend/graph/inline_list.h"
#include "backend/graph/shape.h"

namespace tare {

struct Formula;

// A whole number, or a formula in a SizeTable, which must outlive it.
class Size {
 public:
  // Arithmetic saturates here, far past any extent.
  static constexpr int64_t kLimit = int64_t{1} << 61;

  constexpr Size() = default;
  template <std::integral Number>
  constexpr Size(Number number) : bits_(std::clamp(static_cast<int64_t>(number), -kLimit, kLimit) * 2) {}

  bool is_number() const { return (bits_ & 1) == 0; }
  int64_t number() const { return bits_ >> 1; }

  // Bounds that hold at every input shape. They need not be reached.
  int64_t least() const;
  int64_t most() const;
  // Its value at the inputs' declared shapes.
  int64_t declared() const;
  // True if it takes the elements of a tensor, and not just shapes, to know it.
  bool depends_on_data() const;
  // `numbers` is from SizeTable::Evaluate.
  int64_t In(std::span<const int64_t> numbers) const;

  friend auto operator<=>(const Size&, const Size&) = default;  // NOLINT(modernize-use-nullptr): for maps only

 private:
  friend class SizeTable;

  static Size Of(const Formula& formula);
  const Formula& formula() const;

  int64_t bits_ = 0;  // twice the number, or one more than the formula's address
};

Size operator+(Size a, Size b);
Size operator-(Size a, Size b);
Size operator*(Size a, Size b);
// Rounds down. Dividing by 0 gives 0.
Size operator/(Size a, Size b);
Size Smaller(Size a, Size b);
Size Larger(Size a, Size b);
// a / b, if algebra shows that nothing remains.
std::optional<Size> ExactQuotient(Size a, Size b);
inline bool IsAlwaysAtMost(Size a, Size b) { return (b - a).least() >= 0; }

// A shape in sizes, outermost first.
using Extents = InlineList<Size, kMaxRank>;

Size ElementCount(const Extents& extents);
// As Shape::from_end.
inline Size FromEnd(const Extents& extents, size_t position) {
  return position <= extents.size() ? extents[extents.size() - position] : 1;
}
inline bool IsStatic(const Extents& extents) { return std::ranges::all_of(extents, &Size::is_number); }
Shape DeclaredShape(const Extents& extents);

class SizeTable;

// One entry of a SizeTable.
struct Formula {
  enum Kind { kAxis, kElement, kPolynomial, kSum, kDifference, kProduct, kQuotient, kSmaller, kLarger, kBroadcast };
  using Monomial = std::vector<uint32_t>;  // indices of formulas, sorted
  struct ByDegree {
    bool operator()(const Monomial& x, const Monomial& y) const {
      return x.size() != y.size() ? x.size() < y.size() : x < y;
    }
  };
  using Polynomial = std::map<Monomial, int64_t, ByDegree>;  // to coefficients, none of them 0

  Kind kind;
  Size a, b;  // the operands. For kAxis, the input and the axis
  Polynomial terms;
  int64_t least = 0, most = 0, declared = 0;
  bool depends_on_data = false;
  uint32_t index = 0;
  SizeTable* table = nullptr;
};

// The formulas of one graph. Copies of the graph share it, so compile them one at a time.
class SizeTable {
 public:
  using AxisId = std::pair<size_t, size_t>;  // an input, and an axis of it
  // An axis that must equal a number, or else an earlier axis.
  struct Tie {
    std::optional<int64_t> number;
    AxisId axis;
  };
  using Ties = std::map<AxisId, Tie>;

  // Any extents may arrive, and one that turns out to be 1 broadcasts.
  SizeTable() = default;
  // For a program from torch.export, whose axes run from 1 to their declared bounds and broadcast only if they are
  // always 1. Its file does not say which axes are equal, so `ties` are those that reading it has shown.
  explicit SizeTable(Ties ties) : is_exported_(true), ties_(std::move(ties)) {}
  SizeTable(const SizeTable&) = delete;

  // Call in order of input and axis.
  Size InputAxis(AxisId id, size_t declared);
  // An unknown that only a run reveals.
  Size NewElement();
  // Whether `from` broadcasts to `to` in the same way at every input shape.
  bool BroadcastsAlike(Size from, Size to) const {
    return from == 1 || from == to || (is_exported_ && from.most() > 1);
  }
  // The extent that two broadcast to. `node` is as below.
  Size Broadcast(Size a, Size b, uint32_t node);

  // `node` is the number that a failure names.
  void RequireEqual(Size a, Size b, uint32_t node);
  const Ties& ties() const { return ties_; }

  // Gives each formula its value at these input shapes.
  void Evaluate(std::span<const Shape> inputs, std::vector<int64_t>& numbers) const;
  Status CheckBounds(std::span<const int64_t> numbers) const;
  Status CheckRequirements(std::span<const int64_t> numbers) const;

  // Behind the operators of Size.
  static Size Apply(Formula::Kind kind, Size a, Size b);

 private:
  using Polynomial = Formula::Polynomial;
  struct Requirement {
    Size a, b;
    uint32_t node;
  };

  static Polynomial TermsOf(Size size);
  static SizeTable& TableOf(Size a, Size b) { return *(a.is_number() ? b : a).formula().table; }

  Size Add(Formula formula);
  Size Intern(const Polynomial& terms);
  Size Unknown(Formula::Kind kind, Size a, Size b);
  Size Simplify(Formula::Kind kind, Size a, Size b);
  std::optional<Size> Divide(Size a, Size b);
  Size RoundedQuotient(Size a, Size b);
  void NoteTie(const Polynomial& zero);

  bool is_exported_ = false;
  Ties ties_;
  std::deque<Formula> formulas_;  // each after those that it refers to
  std::map<AxisId, Size> axes_;
  std::map<Polynomial, Size> polynomials_;
  std::map<std::tuple<Formula::Kind, Size, Size>, Size> results_;
  std::vector<Requirement> requirements_;
  std::set<Size> required_zeros_;
};

}  // namespace tare
