// Convolutions and pools that the exporter left outside its payloads. Images are channels first.

#include <cmath>

#include "backend/formats/aten/call.h"

namespace tare::aten {
namespace {

// How a window moves along one of the last axes.
struct Sliding {
  int64_t size, stride, dilation, padding;

  Size reach() const { return Size(size - 1) * dilation + 1; }
};
using Slidings = std::vector<Sliding>;

// A list has a number for each axis, or one for all.
int64_t ForAxis(const Call& c, size_t position, size_t axis, int64_t otherwise) {
  const std::vector<Size> list = c.sizes(position);
  const int64_t number = list.empty() ? otherwise : c.Fixed(list[std::min(axis, list.size() - 1)]);
  return c.Require(number >= 0 && number <= INT32_MAX, "a window's field is out of range") ? number : 1;
}

// [planes, positions in a window, windows]. `counts` says how many windows there are along each axis of the padded x.
Expr Windows(Expr x, const Slidings& slidings, const Extents& counts) {
  const size_t first = x.rank() - slidings.size();
  const Strides dense = Layout::Dense(x.shape()).strides;
  const Size planes = ElementCount(x.shape().Part(0, first));
  Layout layout{0, {{planes, ElementCount(x.shape().Part(first, x.rank()))}}};
  Size taps = 1;
  for (size_t i = 0; i < slidings.size(); ++i) {
    layout.strides.push_back({slidings[i].size, dense[first + i].step * slidings[i].dilation});
    taps = taps * slidings[i].size;
  }
  for (size_t i = 0; i < slidings.size(); ++i)
    layout.strides.push_back({counts[i], dense[first + i].step * slidings[i].stride});
  return Rearrange(x, layout, {planes, taps, ElementCount(counts)});
}

Expr PadAll(Expr x, const Slidings& slidings, double fill) {
  for (size_t i = 0; i < slidings.size(); ++i) {
    x = PadAxis(x, x.rank() - slidings.size() + i, slidings[i].padding, slidings[i].padding, x.Like(fill));
  }
  return x;
}

Extents CountWindows(Expr padded, const Slidings& slidings) {
  Extents counts;
  for (size_t i = 0; i < slidings.size(); ++i) {
    counts.push_back((FromEnd(padded.shape(), slidings.size() - i) - slidings[i].reach()) / slidings[i].stride + 1);
  }
  return counts;
}

// [in, out / groups, ...] to [out, in / groups, ...]
Expr SwapChannels(Expr weights, Size groups) {
  const Size inputs = weights.extent(0) / groups, outputs = weights.extent(1);
  const Expr grouped =
      Reshape(weights, {groups, inputs, outputs, ElementCount(weights.shape().Part(2, weights.rank()))});
  return Reshape(SwapAxes(grouped, 1, 2), weights.shape().Spliced(0, 2, {groups * outputs, inputs}));
}

// For weights that can be packed. One axis is a height with a width of 1.
Expr ConvolvePacked(const Call& c, Expr x, Expr weights, Slidings slidings) {
  const bool is_flat = slidings.size() == 1;
  if (is_flat) slidings.push_back({1, 1, 1, 0});
  const auto channels_last = [&](Expr image) {
    return Transpose(is_flat ? MergeAxes(image, 3, 3) : image, {0, 2, 3, 1});
  };
  const auto field = [&](size_t axis, int64_t Sliding::*member) {
    return static_cast<uint32_t>(slidings[axis].*member);
  };
  const Window window{field(0, &Sliding::size),    field(1, &Sliding::size),     field(0, &Sliding::stride),
                      field(1, &Sliding::stride),  field(0, &Sliding::dilation), field(1, &Sliding::dilation),
                      field(0, &Sliding::padding), field(1, &Sliding::padding),  field(0, &Sliding::padding),
                      field(1, &Sliding::padding)};
  const Convolution convolution{window, static_cast<uint32_t>(ForAxis(c, 8, 0, 1))};
  const Expr y = Transpose(Apply(Op::kConv, {channels_last(x), channels_last(weights)}, convolution), {0, 3, 1, 2});
  return is_flat ? MergeAxes(y, 2, 4) : y;
}

// A transposed convolution is a plain one, with the window flipped, over an input with gaps of zeros.
void Untranspose(const Call& c, Expr& x, Expr& weights, Slidings& slidings) {
  weights = SwapChannels(weights, c.size(8));
  for (size_t i = 0; i < slidings.size(); ++i) {
    Sliding& sliding = slidings[i];
    const size_t axis = 2 + i;
    const Size extent = x.extent(axis), border = sliding.reach() - 1 - sliding.padding;
    const Expr zeros = Expand(x.Like(0), x.shape().Spliced(axis, axis + 1, {(extent - 1) * sliding.stride + 1}));
    x = PadAxis(Put(zeros, axis, Range(c.editor(), extent, 0, sliding.stride), x), axis, border,
                border + ForAxis(c, 7, i, 0), x.Like(0));
    weights = Slice(weights, axis, sliding.size - 1, sliding.size, -1);
    sliding = {sliding.size, 1, sliding.dilation, 0};
  }
}

Results Convolve(Call& c) {
  Expr x = c.wide(0), weights = c.wide(1);
  if (!c.Require(x.rank() >= 3 && x.rank() <= 5 && weights.rank() == x.rank(), "its input and weights do not fit"))
    return x;
  Slidings slidings;
  for (size_t i = 0; i + 2 < x.rank(); ++i) {
    slidings.push_back({c.Fixed(weights.extent(2 + i)), ForAxis(c, 3, i, 1), ForAxis(c, 5, i, 1), ForAxis(c, 4, i, 0)});
  }
  if (c.flag(6)) Untranspose(c, x, weights, slidings);
  if (x.type() == DataType::kFp32 && slidings.size() <= 2 && c.editor().is_fixed(weights.id())) {
    x = ConvolvePacked(c, x, weights, slidings);
  } else {
    const Expr padded = PadAll(x, slidings, 0);
    const Extents counts = CountWindows(padded, slidings);
    const Size groups = c.size(8), depth = ElementCount(weights.shape().Part(1, weights.rank()));
    const Expr columns = Reshape(Windows(padded, slidings, counts), {x.extent(0), groups, depth, ElementCount(counts)});
    const Expr product = MatrixProduct(Reshape(weights, {groups, weights.extent(0) / groups, depth}), columns);
    x = Reshape(product, counts.Spliced(0, 0, {x.extent(0), weights.extent(0)}));
  }
  return c.has(2) ? x + AlongAxis(c.wide(2), 1, x.rank()) : x;
}

// The arguments begin with the image, the window, its strides and its padding.
class Pool {
 public:
  Pool(const Call& c, bool dilates) : x_(c.wide(0)) {
    if (!c.Require(x_.rank() >= 2, "its input is no image")) x_ = Reshape(x_, {1, x_.count()});
    const bool rounds_up = c.flag(dilates ? 5 : 4);
    for (size_t i = 0; i < 2; ++i) {
      const int64_t size = ForAxis(c, 1, i, 1);
      const Sliding sliding{size, ForAxis(c, 2, i, size), dilates ? ForAxis(c, 4, i, 1) : 1, ForAxis(c, 3, i, 0)};
      const Size extent = FromEnd(x_.shape(), 2 - i) + sliding.padding,
                 slack = extent + sliding.padding - sliding.reach();
      // Rounding up adds a window only if that begins before the last padding.
      const Size last = rounds_up ? Smaller(slack + sliding.stride - 1, extent - 1) : slack;
      counts_.push_back(last / sliding.stride + 1);
      slidings_.push_back(sliding);
    }
  }

  Expr image() const { return x_; }
  Extents plane() const { return x_.shape().Part(x_.rank() - 2, x_.rank()); }

  // `overhang` is for where a window that was rounded up passes the padding.
  Expr WindowsOf(Expr image, double padding, double overhang) const {
    image = PadAll(image, slidings_, padding);
    for (size_t i = 0; i < 2; ++i) {
      const Size needed = (counts_[i] - 1) * slidings_[i].stride + slidings_[i].reach();
      const size_t axis = image.rank() - 2 + i;
      image = PadAxis(image, axis, 0, Larger(needed - image.extent(axis), 0), image.Like(overhang));
    }
    return Windows(image, slidings_, counts_);
  }

  Expr AsImage(Expr pooled) const { return Reshape(pooled, x_.shape().Spliced(x_.rank() - 2, x_.rank(), counts_)); }

 private:
  Expr x_;
  Slidings slidings_;
  Extents counts_;
};

Results AveragePool(Call& c) {
  const Pool pool(c, /*dilates=*/false);
  const Expr ones = Expand(pool.image().Like(1), pool.plane());
  const Expr divisors = c.has(6) ? c.wide(6) : Reduce(Op::kReduceSum, pool.WindowsOf(ones, c.flag(5) ? 1 : 0, 0), 1);
  return pool.AsImage(Reduce(Op::kReduceSum, pool.WindowsOf(pool.image(), 0, 0), 1) / divisors);
}

Results MaxPool(Call& c) {
  const Pool pool(c, /*dilates=*/true);
  const Expr windows = pool.WindowsOf(pool.image(), -INFINITY, -INFINITY);
  const Expr places = pool.WindowsOf(Reshape(Range(c.editor(), ElementCount(pool.plane())), pool.plane()), 0, 0);
  const Size count = windows.extent(2);
  const Expr chosen = Reduce(Op::kArgMax, windows, 1) * ScalarOf(c.editor(), count) + Range(c.editor(), count);
  return {pool.AsImage(Reduce(Op::kReduceMax, windows, 1)), pool.AsImage(Take(Flatten(places), 0, chosen))};
}

constexpr Operator kConvolutions[] = {
    {"aten::avg_pool2d.out", AveragePool},
    {"aten::convolution.out", Convolve},
    {"aten::max_pool2d_with_indices.out", MaxPool},
};

}  // namespace

std::span<const Operator> Convolutions() { return kConvolutions; }

}  // namespace tare::aten
