// Operators other than linear layers, against float64 arithmetic.

#include <cmath>
#include <numbers>
#include <numeric>

#include "backend/passes/passes.h"
#include "kernels/float16.h"
#include "tests/support/running.h"

namespace tare::test {
namespace {

using enum DataType;

constexpr double kFp32Tolerance = 1e-5;

// One node over run-time inputs. The outputs are the node's.
std::vector<Array> RunNode(Op op, const std::vector<Array>& inputs, const Attributes& attributes = {},
                           const Limits& limits = {}) {
  GraphBuilder builder;
  std::vector<ValueId> ids;
  ids.reserve(inputs.size());
  for (const Array& input : inputs) ids.push_back(builder.Input(input.type.size == 2 ? kFp16 : kFp32, input.shape));
  const ValueId output = builder.Add(op, ids, attributes, limits);
  builder.Output(output);
  if (op == Op::kArgMaxPool) builder.Output(output + 1);
  return RunEveryWay(Must(std::move(builder).Build()), inputs);
}

// The element of an array at a place in a larger shape that it is broadcast to.
double At(const Array& array, const Shape& place) {
  size_t index = 0;
  for (size_t i = array.shape.rank(); i > 0; --i)
    index = index * array.shape.from_end(i) + place.from_end(i) % array.shape.from_end(i);
  return array.at(index);
}

template <typename Formula>
std::vector<double> Tabulate(const Shape& shape, const Formula& formula) {
  std::vector<double> numbers;
  for (size_t index = 0; index < shape.element_count(); ++index) {
    Shape place = shape;
    for (size_t axis = shape.rank(), rest = index; axis-- > 0; rest /= shape[axis]) place[axis] = rest % shape[axis];
    numbers.push_back(formula(place));
  }
  return numbers;
}

Shape WithLastTwo(Shape place, size_t row, size_t column) {
  place[place.rank() - 2] = row;
  place[place.rank() - 1] = column;
  return place;
}

TEST(Unary, MatchesItsFormula) {
  using Formula = double (*)(double);
  const std::pair<Op, Formula> formulas[] = {
      {Op::kAbs, [](double x) { return std::abs(x); }},
      {Op::kApproxGelu,
       [](double x) { return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))); }},
      {Op::kCeil, [](double x) { return std::ceil(x); }},
      {Op::kCos, [](double x) { return std::cos(x); }},
      {Op::kElu, [](double x) { return x > 0 ? x : 0.75 * std::expm1(x); }},
      {Op::kExp, [](double x) { return std::exp(x); }},
      {Op::kFloor, [](double x) { return std::floor(x); }},
      {Op::kGelu, [](double x) { return x / 2 * (1 + std::erf(x / std::numbers::sqrt2)); }},
      {Op::kHardSwish, [](double x) { return x * std::clamp(x + 3, 0.0, 6.0) / 6; }},
      {Op::kLeakyRelu, [](double x) { return x > 0 ? x : 0.75 * x; }},
      {Op::kLog, [](double x) { return std::log(x); }},
      {Op::kNegate, [](double x) { return -x; }},
      {Op::kRsqrt, [](double x) { return 1 / std::sqrt(x); }},
      {Op::kSigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }},
      {Op::kSin, [](double x) { return std::sin(x); }},
      {Op::kSqrt, [](double x) { return std::sqrt(x); }},
      {Op::kSquare, [](double x) { return x * x; }},
      {Op::kTanh, [](double x) { return std::tanh(x); }},
  };
  Random random(1);
  for (const auto& [op, formula] : formulas) {
    for (DataType type : {kFp32, kFp16}) {
      std::vector<float> numbers = RandomFloats(random, 75);
      const bool needs_positive = op == Op::kLog || op == Op::kRsqrt || op == Op::kSqrt;
      for (float& x : numbers) x = needs_positive ? 4.1f + 4 * x : 4 * x;
      const Array input = MakeArray(type, {3, 25}, numbers);
      std::vector<double> expected = Numbers(input);
      std::ranges::transform(expected, expected.begin(), formula);
      const Attributes slope = op == Op::kElu || op == Op::kLeakyRelu ? Attributes(Slope{0.75f}) : Attributes();
      EXPECT_TRUE(IsClose(RunNode(op, {input}, slope)[0], expected, type == kFp16 ? 3e-3 : kFp32Tolerance))
          << Concat(op, " ", type);
    }
  }
}

TEST(Unary, ReciprocalRootSwapsZeroAndInfinity) {
  const Array input = MakeArray(kFp32, {3}, std::vector<float>{0, INFINITY, 4});
  EXPECT_THAT(Numbers(RunNode(Op::kRsqrt, {input})[0]), testing::ElementsAre(INFINITY, 0, 0.5));
}

TEST(Binary, BroadcastsAndMatchesItsFormula) {
  using Formula = double (*)(double, double);
  const std::pair<Op, Formula> formulas[] = {
      {Op::kAdd, [](double a, double b) { return a + b; }},
      {Op::kDivide, [](double a, double b) { return a / b; }},
      {Op::kMaximum, [](double a, double b) { return std::max(a, b); }},
      {Op::kMinimum, [](double a, double b) { return std::min(a, b); }},
      {Op::kMultiply, [](double a, double b) { return a * b; }},
      {Op::kPrelu, [](double a, double b) { return a > 0 ? a : a * b; }},
      {Op::kSubtract, [](double a, double b) { return a - b; }},
  };
  Random random(2);
  const Array a = RandomArray(random, {2, 1, 5});
  const Array b = RandomArray(random, {3, 1});
  for (const auto& item : formulas) {
    const auto expected = Tabulate({2, 3, 5}, [&](const Shape& p) { return item.second(At(a, p), At(b, p)); });
    EXPECT_TRUE(IsClose(RunNode(item.first, {a, b})[0], expected, kFp32Tolerance)) << ToString(item.first);
  }
}

// An operator that worked in place at one shape must not do so when its operand is broadcast at the next.
TEST(Binary, StaysRightWhenAnOperandStartsToBroadcast) {
  GraphBuilder builder;
  const ValueId left = builder.Add(Op::kNegate, {builder.Input(kFp32, {6, 40}, 1)});
  builder.Output(builder.Add(Op::kNegate, {builder.Add(Op::kAdd, {left, builder.Input(kFp32, {6, 40})})}));
  const auto executable = Must(Compile(Must(std::move(builder).Build())));
  Random random(3);
  for (size_t rows : {6, 1, 6}) {
    const Array a = RandomArray(random, {rows, 40});
    const Array b = RandomArray(random, {6, 40});
    const auto expected = Tabulate(b.shape, [&](const Shape& p) { return At(a, p) - At(b, p); });
    EXPECT_TRUE(IsClose(Must(tools::RunArrays(*executable, {a, b}))[0], expected, kFp32Tolerance)) << rows;
  }
}

TEST(ArgMaxPool, GivesMaximaAndPositionsAtChangingShapes) {
  GraphBuilder builder;
  const ValueId maxima =
      builder.Add(Op::kArgMaxPool, {builder.Input(kFp32, {2, 8, 9, 5}, Port::kAllAxes)}, Pooling{{2, 3, 2, 3}});
  builder.Output(maxima);
  builder.Output(builder.Add(Op::kTranspose, {maxima + 1}, Permutation{{0, 3, 1, 2}}));
  const auto executable = Must(Compile(Must(std::move(builder).Build())));
  Random random(4);
  for (const Shape& shape : {Shape{1, 2, 3, 5}, Shape{2, 8, 9, 5}, Shape{1, 4, 6, 2}}) {
    const Array image = RandomArray(random, shape);
    const auto tap = [&](const Shape& p, size_t t) {
      return At(image, {p[0], 2 * p[1] + t % 2, 3 * p[2] + t / 2, p[3]});
    };
    const auto best = [&](const Shape& p) {
      return std::ranges::max(std::array{0, 1, 2, 3, 4, 5}, {}, [&](size_t t) { return tap(p, t); });
    };
    const Shape pooled{shape[0], shape[1] / 2, shape[2] / 3, shape[3]};
    const std::vector<Array> outputs = Must(tools::RunArrays(*executable, {image}));
    EXPECT_EQ(Numbers(outputs[0]), Tabulate(pooled, [&](const Shape& p) { return tap(p, best(p)); }));
    EXPECT_EQ(Numbers(tools::Untranspose(outputs[1], {0, 3, 1, 2})), Tabulate(pooled, best));
  }
}

TEST(Moves, CarryTheBitsOfEveryType) {
  Random random(5);
  for (DataType type : {kFp32, kFp16, kBf16, kInt32, kQint8, kQuint8}) {
    Array input = Array::Zeros(tools::ElementType::Of(static_cast<tare_type>(type)), {3, 5});
    for (std::byte& byte : input.bytes) byte = static_cast<std::byte>(random());
    GraphBuilder builder;
    const ValueId x = builder.Input(type, input.shape);
    const ValueId twice = builder.Add(Op::kConcat, {x, x}, Axis{1});
    const ValueId second = builder.Add(Op::kSlice, {twice}, Region{{0, 5}, {0, 5}});
    builder.Output(builder.Add(Op::kTranspose, {second}, Permutation{{1, 0}}));
    EXPECT_TRUE(RunEveryWay(Must(std::move(builder).Build()), {input})[0] == tools::Transpose(input, {1, 0}))
        << ToString(type);
  }
}

Window RandomWindow(Random& random, bool dilated) {
  const auto pick = [&](size_t least, size_t most) { return static_cast<uint32_t>(Between(random, least, most)); };
  Window w{pick(1, 4), pick(2, 4)};
  w.stride_y = pick(1, w.height);
  w.stride_x = pick(1, w.width);
  for (uint32_t* dilation : {&w.dilation_y, &w.dilation_x}) *dilation = dilated ? pick(1, 3) : 1;
  for (uint32_t* pad : {&w.pad_top, &w.pad_right, &w.pad_bottom, &w.pad_left}) *pad = pick(0, 3);
  return w;
}

// The pixels of the image under the window of an output place. Padding has none.
std::vector<double> PixelsUnder(const Window& w, const Array& image, const Shape& place) {
  std::vector<double> pixels;
  for (size_t tap = 0; tap < size_t{w.height} * w.width; ++tap) {
    const size_t y = place[1] * w.stride_y + tap / w.width * w.dilation_y - w.pad_top;  // wraps in the padding
    const size_t x = place[2] * w.stride_x + tap % w.width * w.dilation_x - w.pad_left;
    if (y < image.shape[1] && x < image.shape[2]) pixels.push_back(At(image, {place[0], y, x, place[3]}));
  }
  return pixels;
}

TEST(MaxPool, IgnoresThePaddingOfAnyWindow) {
  for (uint32_t seed = 0; seed < 150; ++seed) {
    Random random(seed);
    const Window window = RandomWindow(random, seed % 4 != 0);
    const DataType type = seed % 3 == 0 ? kQint8 : kFp32;
    const Array image = RandomArray(random, {2, Between(random, 10, 12), Between(random, 10, 12), 3}, type);
    GraphBuilder builder;
    builder.Output(builder.Add(Op::kMaxPool, {builder.Input(type, image.shape)}, Pooling{window}));
    const Array pooled = RunEveryWay(Must(std::move(builder).Build()), {image})[0];
    const auto largest = [&](const Shape& place) {
      std::vector<double> pixels = PixelsUnder(window, image, place);
      pixels.push_back(type == kQint8 ? -128 : -INFINITY);
      return std::ranges::max(pixels);
    };
    EXPECT_TRUE(Numbers(pooled) == Tabulate(pooled.shape, largest)) << "seed " << seed;
  }
}

TEST(AveragePool, LeavesThePaddingOutOfTheCountAtAnyWindowAndStride) {
  for (uint32_t seed = 0; seed < 150; ++seed) {
    Random random(seed);
    Window window = RandomWindow(random, /*dilated=*/false);
    window.width = Between(random, 1, 4);
    for (uint32_t* stride : {&window.stride_y, &window.stride_x}) *stride = Between(random, 1, 6);
    for (uint32_t* pad : {&window.pad_top, &window.pad_bottom}) *pad %= window.height;
    for (uint32_t* pad : {&window.pad_left, &window.pad_right}) *pad %= window.width;
    const Array image = RandomArray(random, {2, Between(random, 4, 7), Between(random, 4, 7), 3});
    const Array pooled = RunNode(Op::kAveragePool, {image}, Pooling{window})[0];
    const auto mean = [&](const Shape& place) {
      const std::vector<double> pixels = PixelsUnder(window, image, place);
      return std::reduce(pixels.begin(), pixels.end()) / static_cast<double>(pixels.size());
    };
    EXPECT_TRUE(IsClose(pooled, Tabulate(pooled.shape, mean), kFp32Tolerance)) << "seed " << seed;
  }
}

TEST(Pool, OfOnePixelOnlyClamps) {
  const Array image = MakeArray(kFp32, {1, 1, 3, 1}, std::vector{-2.f, 0.5f, 3.f});
  EXPECT_THAT(Numbers(RunNode(Op::kMaxPool, {image}, Pooling(), {0, 1})[0]), testing::ElementsAre(0, 0.5, 1));
}

TEST(GlobalAveragePool, RoundsATieToTheEvenCode) {
  GraphBuilder builder;
  builder.Output(builder.Add(Op::kGlobalAveragePool, {builder.Input(kQint8, {1, 2, 1, 2}, 0, {0.5f, -7})}));
  const Array codes = MakeArray(kQint8, {1, 2, 1, 2}, std::vector{-3.f, 10.f, -2.f, 20.f});
  EXPECT_THAT(Numbers(RunEveryWay(Must(std::move(builder).Build()), {codes})[0]), testing::ElementsAre(-2, 15));
}

TEST(BatchMatmul, ByAConstantStackMatchesFloat64) {
  const std::pair<Shape, Shape> shapes[] = {{{7, 3, 4}, {7, 4, 5}},       {{2, 3, 4}, {4, 5}},
                                            {{3, 4}, {6, 4, 5}},          {{2, 1, 3, 4}, {3, 4, 5}},
                                            {{2, 3, 1, 4}, {2, 3, 4, 5}}, {{27, 1, 4}, {27, 4, 5}}};
  Random random(5);
  for (const auto& [a_shape, b_shape] : shapes) {
    for (bool transposed : {false, true}) {
      const Array a = RandomArray(random, a_shape);
      const Array b = RandomArray(random, transposed ? WithLastTwo(b_shape, 5, 4) : b_shape);
      GraphBuilder builder;
      const ValueId stack = builder.Constant("stack", kFp32, b.shape, b.bytes);
      builder.Output(builder.Add(Op::kBatchMatmul, {builder.Input(kFp32, a.shape), stack}, Product{transposed}));
      const Array product = RunEveryWay(Must(std::move(builder).Build()), {a})[0];
      const std::vector<double> expected = Tabulate(product.shape, [&](const Shape& p) {
        double sum = 0;
        for (size_t k = 0; k < 4; ++k) {
          sum += At(a, WithLastTwo(p, p.from_end(2), k)) *
                 At(b, transposed ? WithLastTwo(p, p.from_end(1), k) : WithLastTwo(p, k, p.from_end(1)));
        }
        return sum;
      });
      EXPECT_TRUE(IsClose(product, expected, kFp32Tolerance)) << Concat(a.shape, " by ", b.shape);
      EXPECT_TRUE(IsClose(RunNode(Op::kBatchMatmul, {a, b}, Product{transposed})[0], expected, kFp32Tolerance));
    }
  }
}

TEST(BatchMatmul, ByAQuantizedStackMatchesFloat64) {
  Random random(6);
  Layer experts = Layer::Make(random, kQcint8, 2 * 5, 12, false);
  std::copy_n(experts.scales.begin(), 5, experts.scales.begin() + 5);
  const Array a = RandomArray(random, {2, 1, 12});
  GraphBuilder builder;
  const ValueId stack =
      builder.PerChannelConstant("stack", kQcint8, {2, 5, 12}, experts.weights, std::span(experts.scales).first(5), 1);
  builder.Output(
      builder.Add(Op::kBatchMatmul, {builder.QuantizeRows(builder.Input(kFp32, a.shape)), stack}, Product{true}));
  const std::vector<double> rows = Numbers(a);
  const auto expected = Tabulate({2, 5}, [&](const Shape& p) {
    return experts.Apply(Requantize(std::span(rows).subspan(12 * p[0], 12)))[5 * p[0] + p[1]];
  });
  const Graph graph = Must(std::move(builder).Build());
  for (EngineChoice engine : kBothEngines) EXPECT_TRUE(IsClose(RunEveryWay(graph, {a}, engine)[0], expected, 2e-5));
}

TEST(Attention, MatchesFloat64WithOwnOrSharedKeys) {
  Random random(7);
  for (bool shared : {false, true}) {
    const Array query = RandomArray(random, {2, 3, 4, 6});
    const Array key = RandomArray(random, shared ? Shape{2, 5, 6} : Shape{2, 3, 5, 6});
    const Array value = RandomArray(random, shared ? Shape{2, 5, 7} : Shape{2, 3, 5, 7});
    const Array scale = RandomArray(random, {6});
    const Array mask = RandomArray(random, {4, 5});
    const auto expected = Tabulate({2, 3, 4, 7}, [&](const Shape& p) {
      const auto of_token = [&](size_t u, size_t c) { return shared ? Shape{p[0], u, c} : Shape{p[0], p[1], u, c}; };
      double total = 0;
      double sum = 0;
      for (size_t u = 0; u < 5; ++u) {
        double logit = At(mask, {p[2], u});
        for (size_t c = 0; c < 6; ++c)
          logit += At(query, {p[0], p[1], p[2], c}) * scale.at(c) * At(key, of_token(u, c));
        total += std::exp(logit);
        sum += std::exp(logit) * At(value, of_token(u, p[3]));
      }
      return sum / total;
    });
    EXPECT_TRUE(IsClose(RunNode(Op::kAttention, {query, key, value, scale, mask})[0], expected, kFp32Tolerance));
  }
}

// One output element of any kind of convolution, without bias.
double Convolve(Op op, const Convolution& conv, const Array& image, const Array& weights, const Shape& p) {
  const Window& w = conv.window;
  const size_t group_inputs = image.shape[3] / conv.groups;
  const size_t group = p[3] / (weights.shape[op == Op::kDepthwiseConv ? 3 : 0] / conv.groups);
  // Whether tap `t` links input position `in` with output position `out`.
  const auto links = [&](size_t in, size_t out, size_t t, size_t stride, size_t dilation, size_t pad) {
    return op == Op::kTransposedConv ? in * stride + t * dilation == out + pad
                                     : out * stride + t * dilation == in + pad;
  };
  double sum = 0;
  for (double term : Tabulate({image.shape[1], image.shape[2], w.height, w.width, group_inputs}, [&](const Shape& q) {
         if (!links(q[0], p[1], q[2], w.stride_y, w.dilation_y, w.pad_top) ||
             !links(q[1], p[2], q[3], w.stride_x, w.dilation_x, w.pad_left)) {
           return 0.0;
         }
         const Shape tap = op == Op::kDepthwiseConv ? Shape{0, q[2], q[3], p[3]} : Shape{p[3], q[2], q[3], q[4]};
         return At(image, {p[0], q[0], q[1], group * group_inputs + q[4]}) * At(weights, tap);
       })) {
    sum += term;
  }
  return sum;
}

TEST(Convolution, MatchesFloat64OverASeededSweep) {
  for (uint32_t seed = 0; seed < 45; ++seed) {
    Random random(seed);
    const auto pick = [&](uint32_t least, uint32_t most) {
      return static_cast<uint32_t>(Between(random, least, most));
    };
    const Op op = std::array{Op::kConv, Op::kDepthwiseConv, Op::kTransposedConv}[seed % 3];
    const Convolution conv{
        {pick(1, 3), pick(1, 3), pick(1, 2), pick(1, 2), pick(1, 2), 1, pick(0, 1), pick(0, 1), 0, pick(0, 1)},
        pick(1, 3)};
    const size_t group_inputs = op == Op::kDepthwiseConv ? 1 : pick(1, 3);
    const size_t outputs = conv.groups * pick(1, 2);
    const Array image = RandomArray(random, {1, 5, 4, conv.groups * group_inputs});
    const Array weights = RandomArray(
        random, op == Op::kDepthwiseConv ? Shape{1, conv.window.height, conv.window.width, outputs}
                                         : Shape{outputs, conv.window.height, conv.window.width, group_inputs});
    const std::vector<float> bias = RandomFloats(random, outputs);
    GraphBuilder builder;
    const ValueId sum =
        builder.Add(op,
                    {builder.Input(kFp32, image.shape), builder.Constant("w", kFp32, weights.shape, weights.bytes),
                     builder.Constant("b", {outputs}, bias)},
                    conv);
    // Limits that XNNPACK would write over the padding, were it allowed to fuse them.
    builder.Output(builder.Add(Op::kClamp, {sum}, {}, {0.125f, 2}));
    const Array output = RunEveryWay(Must(std::move(builder).Build()), {image})[0];
    const auto expected = Tabulate(output.shape, [&](const Shape& p) {
      return std::clamp(Convolve(op, conv, image, weights, p) + bias[p[3]], 0.125, 2.0);
    });
    EXPECT_TRUE(IsClose(output, expected, kFp32Tolerance)) << "seed " << seed;
  }
}

TEST(TransposedConvolution, TakesAnyOutputPadding) {
  for (uint32_t seed = 0; seed < 100; ++seed) {
    Random random(seed);
    const auto pick = [&](uint32_t least, uint32_t most) {
      return static_cast<uint32_t>(Between(random, least, most));
    };
    const uint32_t rows = pick(0, 1), columns = pick(0, 2);
    const Window window{pick(1, 3), pick(1, 3), pick(1, 4), pick(1, 4), pick(1, 3),
                        pick(1, 3), rows,       columns,    rows,       columns};
    const Convolution conv{window, pick(1, 2), pick(0, 3), pick(0, 3)};
    const Array image = RandomArray(random, {2, 3, 5, size_t{2} * conv.groups});
    const Array weights = RandomArray(random, {2, window.height, window.width, 2});
    GraphBuilder builder;
    const ValueId x = builder.Input(kFp32, image.shape);
    builder.Output(
        builder.Add(Op::kTransposedConv, {x, builder.Constant("w", kFp32, weights.shape, weights.bytes)}, conv));
    const Array output = RunEveryWay(Must(std::move(builder).Build()), {image})[0];
    const auto expected =
        Tabulate(output.shape, [&](const Shape& p) { return Convolve(Op::kTransposedConv, conv, image, weights, p); });
    EXPECT_TRUE(IsClose(output, expected, kFp32Tolerance)) << "seed " << seed;
  }
}

TEST(Bf16, IsComputedInFp32AndRoundedToNearest) {
  Random random(9);
  const Array a = RandomArray(random, {9, 37}, kBf16), b = RandomArray(random, {37}, kBf16);
  const Array wide = RandomArray(random, {9, 37});
  GraphBuilder builder;
  const ValueId x = builder.Input(kBf16, a.shape), y = builder.Constant("b", kBf16, b.shape, b.bytes);
  builder.Output(builder.Add(Op::kAdd, {builder.Add(Op::kMultiply, {x, y}), x}));
  builder.Output(builder.AddAs(kBf16, {}, Op::kConvert, {builder.Input(kFp32, wide.shape)}));
  const Graph graph = Must(std::move(builder).Build());
  const auto rounded = [](double number) { return Bf16ToFloat(RoundToBf16(static_cast<float>(number))); };
  for (const EngineChoice engine : kBothEngines) {
    const std::vector<Array> outputs = RunEveryWay(graph, {a, wide}, engine);
    EXPECT_EQ(Numbers(outputs[0]),
              Tabulate(a.shape, [&](const Shape& p) { return rounded(rounded(At(a, p) * At(b, p)) + At(a, p)); }));
    EXPECT_EQ(Numbers(outputs[1]), Tabulate(a.shape, [&](const Shape& p) { return rounded(At(wide, p)); }));
  }
}

// As on a CPU without fp16 arithmetic.
TEST(Fp16, CanBeComputedInFp32) {
  Random random(10);
  const Array rows = RandomArray(random, {3, 32}, kFp16);
  const Layer layer = Layer::Make(random, kFp32, 8, 32);
  GraphBuilder builder;
  builder.Output(builder.Add(Op::kSquare, {layer.AddTo(builder, "w", builder.Input(kFp16, rows.shape))}));
  Graph graph = Must(std::move(builder).Build());
  InferExtents(graph);
  Must(WidenArithmetic(graph, kFp16));
  for (const Node& node : graph.nodes) EXPECT_TRUE(node.op == Op::kConvert || graph.output(node).type == kFp32);
  const std::vector<double> numbers = Numbers(rows);
  const auto expected = Tabulate({3, 8}, [&](const Shape& p) {
    return std::pow(layer.Apply(std::span(numbers).subspan(32 * p[0], 32))[p[1]], 2);
  });
  EXPECT_TRUE(IsClose(RunEveryWay(graph, {rows})[0], expected, 2e-3));
}

TEST(EmptyBatch, GivesEmptyOutputs) {
  Random random(11);
  const Array weights = RandomArray(random, {2, 3, 3, 3});
  GraphBuilder builder;
  const ValueId padded = builder.Add(Op::kPad, {builder.Input(kFp32, {4, 4, 4, 3}, /*dynamic_axes=*/1)},
                                     Padding{{0, 1, 0, 0}, {0, 0, 0, 0}});
  builder.Output(builder.Add(Op::kConv, {padded, builder.Constant("w", kFp32, weights.shape, weights.bytes)},
                             Convolution{{3, 3}}));
  const auto executable = Must(Compile(Must(std::move(builder).Build())));
  const Array image = RandomArray(random, {1, 4, 4, 3});
  const std::vector<Array> before = Must(tools::RunArrays(*executable, {image}));
  EXPECT_EQ(Must(tools::RunArrays(*executable, {RandomArray(random, {0, 4, 4, 3})}))[0].shape, (Shape{0, 3, 2, 2}));
  EXPECT_TRUE(Must(tools::RunArrays(*executable, {image})) == before);
}

TEST(StaticInt8, TakesFourBitWeightsOfAnyDepth) {
  for (const size_t depth : {1, 7, 32, 65}) {
    Random random(depth);
    const Layer layer = Layer::Make(random, kQcint4, 5, depth, /*with_bias=*/false);
    const Array codes = RandomArray(random, {3, depth}, kQint8);
    GraphBuilder builder;
    const ValueId x = builder.Input(kQint8, codes.shape);
    const ValueId weights = builder.PerChannelConstant("w", kQcint4, {5, depth}, layer.weights, layer.scales);
    builder.Output(builder.AddAs(kQint8, {4}, Op::kLinear, {x, weights}));
    const Array output = RunEveryWay(Must(std::move(builder).Build()), {codes})[0];
    const std::vector<double> rows = Numbers(codes);
    for (size_t i = 0; i < output.size(); ++i) {
      const double exact = layer.Apply(std::span(rows).subspan(i / 5 * depth, depth))[i % 5] / 4;
      EXPECT_NEAR(output.at(i), std::clamp(exact, -128.0, 127.0), 0.501) << depth;
    }
  }
}

// XNNPACK treats some mixes of types as unreachable, so none may reach it.
TEST(AnyOperator, OnAnyTypeRunsOrIsRefusedByName) {
  const Window window{2, 2, 2, 2};
  const Attributes attributes[] = {Pooling{window},
                                   Resizing{3, 5},
                                   Permutation{{0, 3, 1, 2}},
                                   NewShape{{0, 4}},
                                   Region{{0, 1, 0, 0}, {0, 2, 0, 0}},
                                   Padding{{0, 1, 0, 0}, {0, 0, 2, 0}}};
  size_t ran = 0;
  for (size_t number = 0; number < kOpCount; ++number) {
    if (!IsStored(static_cast<Op>(number))) continue;
    const OpTraits& traits = TraitsOf(static_cast<Op>(number));
    const auto* fitting = std::ranges::find(attributes, traits.attributes.index(), &Attributes::index);
    for (DataType from : {kFp32, kFp16, kBf16, kInt32, kInt64, kQint8, kQuint8, kQint32}) {
      for (DataType to : {kFp32, kFp16, kBf16, kInt32, kQint8, kQuint8}) {
        Random random(8);
        GraphBuilder builder;
        const Array input = RandomArray(random, {1, 4, 4, 4}, from);
        const std::vector<ValueId> inputs(traits.form.min_inputs, builder.Input(from, input.shape));
        builder.Output(
            builder.AddAs(to, {}, traits.op, inputs, fitting != std::end(attributes) ? *fitting : traits.attributes));
        Result<Graph> graph = std::move(builder).Build();
        const auto executable = graph.ok() ? Compile(*std::move(graph)) : graph.status();
        const Status status = executable.ok() ? tools::RunArrays(**executable, {input}).status() : executable.status();
        ran += status.ok();
        EXPECT_TRUE(status.ok() || FailsWith(status, {"node 0"}))
            << Concat(traits.op, " ", from, " ", to, ": ", status.message());
      }
    }
  }
  EXPECT_GT(ran, 150);
}

}  // namespace
}  // namespace tare::test
