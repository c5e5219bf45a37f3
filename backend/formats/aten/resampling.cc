// Operators that make an image of another size. Images are channels first.

#include <cmath>

#include "backend/formats/aten/call.h"

namespace tare::aten {
namespace {

// Resamples the last axis but one, and then the last, with `resample(x, axis, which)`.
Results ResampleImage(const Call& c, const auto& resample) {
  Expr x = c.wide(0);
  for (size_t i = 0; i < 2 && c.Require(x.rank() >= 2, "its input is no image"); ++i)
    x = resample(x, x.rank() - 2 + i, i);
  return x;
}

// `weights` is [inputs, outputs], and each column is scaled to add up to 1.
Expr Blend(Expr x, size_t axis, Expr weights) {
  const size_t last = x.rank() - 1;
  return SwapAxes(MatrixProduct(SwapAxes(x, axis, last), weights / Reduce(Op::kReduceSum, weights, 0)), axis, last);
}

Results AdaptiveAveragePool(Call& c) {
  return ResampleImage(c, [&](Expr x, size_t axis, size_t which) {
    const Size from = x.extent(axis), to = c.extents(1)[which];
    // On a scale of from * to, an input belongs to each output that it overlaps.
    const Expr inputs = AlongAxis(Range(c.editor(), from, 0, to), 0, 2), outputs = Range(c.editor(), to, 0, from);
    const Expr overlap = Apply(Op::kBitAnd, {Less(inputs, outputs + ScalarOf(c.editor(), from)),
                                             Less(outputs, inputs + ScalarOf(c.editor(), to))});
    return Blend(x, axis, Cast(overlap, x.type()));
  });
}

// Along one axis: how many outputs there are, and how many inputs apart they lie.
struct Resampling {
  Resampling(const Call& c, Size from, size_t which, std::optional<double> factor, bool align_corners)
      : to(c.has(1) ? c.extents(1)[which] : Scaled(c, from, factor.value_or(1))),
        spacing(align_corners ? Real(c, from - 1) / Real(c, Larger(to - 1, 1))
                : factor      ? c.Number(1 / *factor, DataType::kFp32)
                              : Real(c, from) / Real(c, to)),
        outputs(Cast(Range(c.editor(), to), DataType::kFp32)) {}

  static Expr Real(const Call& c, Size size) { return ScalarOf(c.editor(), size, DataType::kFp32); }

  static Size Scaled(const Call& c, Size from, double factor) {
    constexpr double kDenominator = 1 << 24;
    if (!c.Require(factor > 0 && factor < kDenominator, "a scale factor is out of range")) return from;
    if (from.is_number()) return static_cast<int64_t>(std::min(static_cast<double>(from.number()) * factor, 0x1p60));
    return from * static_cast<int64_t>(std::ceil(factor * kDenominator)) / static_cast<int64_t>(kDenominator);
  }

  Size to;
  Expr spacing;
  Expr outputs;  // 0, 1, ...
};

std::optional<double> FactorAt(const Call& c, size_t position, size_t which) {
  const std::vector<double> factors = c.reals(position);
  return which < factors.size() ? std::optional(factors[which]) : std::nullopt;
}

Expr TakeOrLast(Expr x, size_t axis, Expr positions) {
  return Take(x, axis, Minimum(Cast(positions, DataType::kInt64), ScalarOf(x.editor(), x.extent(axis) - 1)));
}

Results UpsampleNearest(Call& c) {
  return ResampleImage(c, [&](Expr x, size_t axis, size_t which) {
    const Resampling along(c, x.extent(axis), which, FactorAt(c, 2, which), /*align_corners=*/false);
    return TakeOrLast(x, axis, along.outputs * along.spacing);
  });
}

Results UpsampleBilinear(Call& c) {
  return ResampleImage(c, [&](Expr x, size_t axis, size_t which) {
    const Resampling along(c, x.extent(axis), which, FactorAt(c, 3, which), c.flag(2));
    const double centre = c.flag(2) ? 0 : 0.5;
    // PyTorch copies an axis whose extent stays, whatever the scale factor.
    const Expr stays = Equal(ScalarOf(c.editor(), x.extent(axis)), ScalarOf(c.editor(), along.to));
    const Expr spacing = Where(stays, along.spacing.Like(1), along.spacing);
    const Expr places = Clamp((along.outputs + centre) * spacing - centre, 0, INFINITY),
               below = Apply(Op::kFloor, {places});
    const Expr shares = Cast(AlongAxis(places - below, axis, x.rank()), x.type());
    return TakeOrLast(x, axis, below) * (1 - shares) + TakeOrLast(x, axis, below + 1) * shares;
  });
}

// Keys' cubic, at a distance of d.
Expr CubicWeight(Expr d, double a) {
  const Expr near = (d * (a + 2) - (a + 3)) * d * d + 1, far = (((d - 5) * d + 8) * d - 4) * a;
  return Where(Less(d, d.Like(1)), near, Where(Less(d, d.Like(2)), far, d.Like(0)));
}

// The filter widens with the spacing, so that every input counts.
template <bool kCubic>
Results UpsampleAntialiased(Call& c) {
  return ResampleImage(c, [&](Expr x, size_t axis, size_t which) {
    const Resampling along(c, x.extent(axis), which, c.has(3 + which) ? std::optional(c.real(3 + which)) : std::nullopt,
                           c.flag(2));
    const Expr inputs = AlongAxis(Cast(Range(c.editor(), x.extent(axis)), DataType::kFp32), 0, 2);
    const Expr d =
        Apply(Op::kAbs, {inputs + 0.5 - (along.outputs + 0.5) * along.spacing}) / Clamp(along.spacing, 1, INFINITY);
    return Blend(x, axis, kCubic ? CubicWeight(d, -0.5) : Clamp(1 - d, 0, 1));
  });
}

// The arguments are the image, the grid, the interpolation, the padding, and whether corners align.
class GridSampler {
 public:
  explicit GridSampler(const Call& c) : c_(c), image_(c.wide(0)), padding_(c.integer(3)), aligned_(c.flag(4)) {}

  Expr Sample() const {
    const std::vector<Tap> rows = TapsAlong(2), columns = TapsAlong(3);
    const Size batch = image_.extent(0), channels = image_.extent(1), area = image_.extent(2) * image_.extent(3);
    const Expr planes = Reshape(Range(c_.editor(), batch * channels, 0, area), {batch, channels, 1, 1});
    Expr sum = image_.Like(0);
    for (const Tap& row : rows) {
      for (const Tap& column : columns) {
        const Expr places = row.index * ScalarOf(c_.editor(), image_.extent(3)) + column.index + planes;
        sum = sum + Take(Flatten(image_), 0, places) * (row.weight * column.weight);
      }
    }
    return sum;
  }

 private:
  enum Interpolation : int64_t { kBilinear, kNearest, kBicubic };
  enum Border : int64_t { kZeros, kRepeated, kReflected };
  // Both are [batch, 1, height, width].
  struct Tap {
    Expr index, weight;
  };

  Expr Last(size_t axis) const { return ScalarOf(c_.editor(), image_.extent(axis) - 1, image_.type()); }
  Expr Inside(Expr x, size_t axis) const { return Minimum(Maximum(x, x.Like(0)), Last(axis)); }

  Expr Padded(Expr x, size_t axis) const {
    if (padding_ != kReflected) return padding_ == kZeros ? x : Inside(x, axis);
    const double margin = aligned_ ? 0 : 0.5;
    const Expr span = Clamp(Last(axis) + 2 * margin, 1, INFINITY);
    const Expr phase = Apply(Op::kFmod, {Apply(Op::kAbs, {x + margin}), span * 2});
    return Inside(span - Apply(Op::kAbs, {phase - span}) - margin, axis);
  }

  std::vector<Tap> TapsAlong(size_t axis) const {
    const Expr grid = Slice(c_.wide(1), 3, 3 - axis, 1);
    const Expr unit = (Reshape(grid, {grid.extent(0), 1, grid.extent(1), grid.extent(2)}) + 1) / 2;
    const Expr exact = aligned_ ? unit * Last(axis) : unit * (Last(axis) + 1) - 0.5;
    const auto tap = [&](Expr place, Expr weight) {
      const Expr inside = Inside(place, axis);
      return Tap{Cast(inside, DataType::kInt64), Where(Equal(inside, place), weight, weight.Like(0))};
    };
    const int64_t interpolation = c_.integer(2);
    const Expr x = interpolation == kBicubic ? exact : Padded(exact, axis), below = Apply(Op::kFloor, {x});
    if (interpolation == kNearest) return {tap(Apply(Op::kRound, {x}), x.Like(1))};
    if (interpolation == kBilinear) return {tap(below, below + 1 - x), tap(below + 1, x - below)};
    std::vector<Tap> taps;
    for (const double step : {-1, 0, 1, 2}) {
      taps.push_back(tap(Padded(below + step, axis), CubicWeight(Apply(Op::kAbs, {below + step - x}), -0.75)));
    }
    return taps;
  }

  const Call& c_;
  Expr image_;
  int64_t padding_;
  bool aligned_;
};

constexpr Operator kResamplings[] = {
    {"aten::_adaptive_avg_pool2d.out", AdaptiveAveragePool},
    {"aten::_upsample_bicubic2d_aa.out", UpsampleAntialiased<true>},
    {"aten::_upsample_bilinear2d_aa.out", UpsampleAntialiased<false>},
    {"aten::upsample_bilinear2d.vec_out", UpsampleBilinear},
    {"aten::upsample_nearest2d.vec_out", UpsampleNearest},
    {"aten::grid_sampler_2d.out", [](Call& c) -> Results { return GridSampler(c).Sample(); }},
};

}  // namespace

std::span<const Operator> Resamplings() { return kResamplings; }

}  // namespace tare::aten
