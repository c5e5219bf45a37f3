// Linear layers in every form, on both engines, against float64 arithmetic.

#include <cpuinfo.h>

#include <cmath>

#include "backend/base/thread_pool.h"
#include "backend/engines/native/engine.h"
#include "tests/support/running.h"

namespace tare::test {
namespace {

using enum DataType;

// The reference quantizes its input too, so all that is left is the rounding of sums and of the output.
double ToleranceFor(DataType output) { return output == kFp16 ? 1e-3 : 2e-5; }

std::vector<double> Reference(const Layer& layer, const Array& input, bool quantize, const Limits& limits = {},
                              Scaling scaling = Scaling::kFp32) {
  const std::vector<double> numbers = Numbers(input);
  std::vector<double> result;
  for (size_t at = 0; at < numbers.size(); at += layer.k) {
    std::vector<double> row(&numbers[at], &numbers[at] + layer.k);
    if (quantize) row = Requantize(row, scaling);
    for (double y : layer.Apply(row)) result.push_back(std::clamp<double>(y, limits.min, limits.max));
  }
  return result;
}

Graph OneLayer(const Layer& layer, const Shape& input, DataType type = kFp32) {
  GraphBuilder builder;
  const ValueId rows = builder.QuantizeRows(builder.Input(type, input, Port::kAllAxes));
  builder.Output(builder.AddAs(type, {}, Op::kLinear, layer.AddOperands(builder, "weights", rows)));
  return Must(std::move(builder).Build());
}

// Newer XNNPACKs widen an fp16 row to fp32 on some CPUs. This row tells: its code is 93 if widened, and 94 if not.
bool XnnpackWidensFp16(DataType weights) {
  std::vector<float> row(64, 657.f / 1024);
  row[0] = 1.75f;
  const Array input = MakeArray(kFp16, {row.size()}, row);
  Random random(0);
  const Layer layer = Layer::Make(random, weights, 16, row.size(), false);
  const Array output = RunEveryWay(OneLayer(layer, input.shape, kFp16), {input}, EngineChoice::kXnnpack)[0];
  return static_cast<bool>(IsClose(output, Reference(layer, input, true), ToleranceFor(kFp16)));
}

Scaling ScalingOf(EngineChoice engine, DataType weights, DataType activations) {
  if (activations == kFp32) return Scaling::kFp32;
  if (engine == EngineChoice::kNative) return Scaling::kFp16Multiplier;
  if (XnnpackWidensFp16(weights)) return Scaling::kFp32;
  return cpuinfo_initialize() && cpuinfo_has_arm_neon_fp16_arith() ? Scaling::kFp16Products : Scaling::kFp16Multiplier;
}

class DynamicLinear : public testing::TestWithParam<std::tuple<EngineChoice, DataType, DataType>> {};

TEST_P(DynamicLinear, MatchesFloat64OverASeededSweep) {
  const auto [engine, weights, activations] = GetParam();
  const Scaling scaling = ScalingOf(engine, weights, activations);
  const ThreadPool pool = MakeThreadPool(2);
  for (uint32_t seed = 0; seed < 24; ++seed) {
    Random random(seed);
    const size_t group_size = 32 * Between(random, 1, 8);
    const size_t k = weights == kQbint4 ? group_size * Between(random, 1, 3) : Between(random, 1, 200);
    const Layer layer = Layer::Make(random, weights, Between(random, 1, 70), k, seed % 2 == 0, group_size);
    const Shape shape = seed % 3 == 0 ? Shape{k} : Shape{Between(random, 1, 3), Between(random, 1, 9), k};
    const Limits limits = seed % 4 == 3 ? Limits{-0.25f, 0.5f} : Limits();
    SCOPED_TRACE(Concat("seed ", seed, ": ", shape, " by ", layer.n, ", groups of ", layer.group_size));

    GraphBuilder builder;
    const ValueId rows = builder.QuantizeRows(builder.Input(activations, shape));
    builder.Output(builder.AddAs(activations, {}, Op::kLinear, layer.AddOperands(builder, "w", rows), {}, limits));
    const Array input = RandomArray(random, shape, activations);
    const Array output =
        RunEveryWay(Must(std::move(builder).Build()), {input}, engine, seed % 2 ? pool.get() : nullptr)[0];
    EXPECT_TRUE(IsClose(output, Reference(layer, input, true, limits, scaling), ToleranceFor(activations)));
  }
}

// Kernels take up to 16 rows at a time, and must be right with any number left over.
TEST_P(DynamicLinear, MatchesFloat64AtEveryRowCount) {
  const auto [engine, weights, activations] = GetParam();
  const Scaling scaling = ScalingOf(engine, weights, activations);
  Random random(11);
  const Layer layer = Layer::Make(random, weights, 33, 64);
  const auto executable = Must(Compile(OneLayer(layer, {33, 64}, activations), {PickEngine(engine)}));
  for (size_t rows = 33; rows > 0; --rows) {
    const Array input = RandomArray(random, {rows, 64}, activations);
    EXPECT_TRUE(IsClose(Must(tools::RunArrays(*executable, {input}))[0], Reference(layer, input, true, {}, scaling),
                        ToleranceFor(activations)))
        << rows << " rows";
  }
}

INSTANTIATE_TEST_SUITE_P(, DynamicLinear,
                         testing::Combine(testing::ValuesIn(kBothEngines), testing::Values(kQbint4, kQcint4, kQcint8),
                                          testing::Values(kFp32, kFp16)),
                         [](const auto& test) {
                           return Concat(std::get<0>(test.param), "_", std::get<1>(test.param), "_",
                                         std::get<2>(test.param));
                         });

TEST(Linear, FloatInputMatchesFloat64) {
  const std::pair<DataType, DataType> forms[] = {
      {kFp32, kFp32}, {kFp32, kQcint8}, {kFp32, kQcint4}, {kFp16, kFp16}, {kFp16, kFp32}};
  for (uint32_t seed = 0; seed < 30; ++seed) {
    const auto [activations, weights] = forms[seed % std::size(forms)];
    Random random(seed);
    const Layer layer = Layer::Make(random, weights, Between(random, 1, 40), Between(random, 1, 40), seed % 2 == 0);
    SCOPED_TRACE(Concat("seed ", seed, ": ", activations, " by ", weights));
    GraphBuilder builder;
    const Array input = RandomArray(random, {Between(random, 1, 9), layer.k}, activations);
    builder.Output(builder.Add(Op::kLinear, layer.AddOperands(builder, "w", builder.Input(activations, input.shape))));
    // XNNPACK sums fp16 in fp16: up to 40 roundings of 2^-11.
    EXPECT_TRUE(IsClose(RunEveryWay(Must(std::move(builder).Build()), {input})[0], Reference(layer, input, false),
                        activations == kFp16 ? 2e-2 : 2e-5));
  }
}

TEST(Linear, StaticInt8IsWithinOneStep) {
  const Quantization in{.scale = 0.02f, .zero_point = -9};
  const Quantization out{.scale = 0.03f, .zero_point = 5};
  for (uint32_t seed = 0; seed < 12; ++seed) {
    Random random(seed);
    Layer layer = Layer::Make(random, kQcint8, Between(random, 1, 40), Between(random, 1, 90), false);
    const bool per_channel = seed % 2 == 0;
    if (!per_channel) std::ranges::fill(layer.scales, layer.scales[0]);
    const Array bias = RandomArray(random, {layer.n}, kInt32);
    const Array input = RandomArray(random, {4, layer.k}, kQint8);

    GraphBuilder builder;
    std::vector<ValueId> operands = {builder.Input(kQint8, input.shape, 0, in)};
    operands.push_back(per_channel
                           ? builder.PerChannelConstant("w", kQcint8, {layer.n, layer.k}, layer.weights, layer.scales)
                           : builder.Constant("w", kQint8, {layer.n, layer.k}, layer.weights, {layer.scales[0]}));
    if (seed % 4 < 2) {
      operands.push_back(per_channel ? builder.PerChannelConstant("b", kQcint32, {layer.n}, bias.bytes, layer.scales)
                                     : builder.Constant("b", kQint32, {layer.n}, bias.bytes));
      for (size_t i = 0; i < layer.n; ++i)
        layer.bias.push_back(static_cast<float>(bias.at(i)) * in.scale * layer.scales[i]);
    }
    builder.Output(builder.AddAs(kQint8, out, Op::kLinear, operands));
    const Array output = RunEveryWay(Must(std::move(builder).Build()), {input})[0];

    std::vector<float> real;
    for (double code : Numbers(input)) real.push_back(static_cast<float>(code - in.zero_point) * in.scale);
    const std::vector<double> expected = Reference(layer, MakeArray(kFp32, input.shape, real), false);
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_NEAR(output.at(i), std::clamp(expected[i] / out.scale + out.zero_point, -128.0, 127.0), 0.51) << seed;
    }
  }
}

TEST(Linear, TakesWeightsOrBiasAtRunTime) {
  for (DataType type : {kFp32, kFp16}) {
    Random random(3);
    const Layer layer = Layer::Make(random, type, 5, 7);
    const Array x = RandomArray(random, {3, 7}, type);
    const Array weights{x.type, {5, 7}, layer.weights};
    GraphBuilder builder;
    const ValueId bias = builder.Input(type, {5});
    const std::vector<ValueId> constants = layer.AddOperands(builder, "w", builder.Input(type, x.shape));
    builder.Output(builder.Add(Op::kLinear, {constants[0], constants[1], bias}));
    builder.Output(builder.Add(Op::kLinear, {constants[0], builder.Input(type, {5, 7}), constants[2]}));
    for (const Array& y :
         RunEveryWay(Must(std::move(builder).Build()), {MakeArray(type, {5}, layer.bias), x, weights})) {
      EXPECT_TRUE(IsClose(y, Reference(layer, x, false), type == kFp16 ? 4e-3 : 2e-5));
    }
  }
}

TEST(Linear, OddScalesGiveTheRightAnswerOrNameTheirBlock) {
  for (float scale : {0.f, -0.f, 0x1p-130f, -0.03125f, INFINITY, -INFINITY, NAN}) {
    for (DataType type : {kQbint4, kQcint4, kQcint8}) {
      SCOPED_TRACE(Concat(type, " with scale ", scale));
      Random random(5);
      Layer layer = Layer::Make(random, type, 20, 96);
      layer.scales[type == kQbint4 ? 17 * 3 + 2 : 17] = scale;
      const char* place = type == kQbint4 ? "channel 17, block 2" : "channel 17, block 0";
      const Array input = RandomArray(random, {7, 96});
      const Graph graph = OneLayer(layer, input.shape);
      EXPECT_FAILS(Compile(graph, {PickEngine(EngineChoice::kXnnpack)}), "'weights'", place);
      if (std::isfinite(scale)) {
        EXPECT_TRUE(
            IsClose(RunEveryWay(graph, {input}, EngineChoice::kNative)[0], Reference(layer, input, true), 2e-5));
      } else {
        EXPECT_FAILS(Compile(graph, {PickEngine(EngineChoice::kNative)}), "'weights'", place);
      }
    }
  }
}

std::string EnginesOf(const Graph& graph, const EnginePicker& pick) {
  const auto executable = Must(Compile(graph, {pick}));
  std::vector<std::string> steps;
  for (const StepPlan& step : executable->steps()) steps.push_back(Concat(step.engine->name(), ":", step.nodes.size()));
  return Join(steps, " ");
}

TEST(Engines, AutoIsNativeOnlyWhereThatWasMeasuredOrModelledToLead) {
  const Graph graph = SmallModel(1);
  kernels::KernelSet set = kernels::ChooseKernelSet(0);
  const NativeEngine native(set);
  EXPECT_EQ(EnginesOf(graph, PickEngine(EngineChoice::kAuto, native)), "xnnpack:6");
  EXPECT_EQ(EnginesOf(graph, PickEngine(EngineChoice::kNative, native)), "native:2 native:3 xnnpack:1");
  set.name = "neon_i8mm";  // leads at qb4 alone
  EXPECT_EQ(EnginesOf(graph, PickEngine(EngineChoice::kAuto, native)), "native:2 xnnpack:4");
  set.name = "avx2";
  EXPECT_EQ(EnginesOf(graph, PickEngine(EngineChoice::kAuto, native)), "native:2 native:3 xnnpack:1");
  EXPECT_EQ(EnginesOf(graph, PickEngine(EngineChoice::kXnnpack, native)), "xnnpack:6");
}

TEST(Engines, AutoLooksAtTheGroupSizeAndAtTheRowsThatALayerCanGet) {
  const auto engine = [](const char* set_name, DataType type, uint32_t group_size, size_t rows) {
    Random random(0);
    GraphBuilder builder;
    const Layer layer = Layer::Make(random, type, 16, 256, true, group_size);
    builder.Output(layer.AddTo(builder, "weights", builder.Input(kFp32, {rows, 256})));
    const Graph graph = Must(std::move(builder).Build());
    kernels::KernelSet set = kernels::ChooseKernelSet(0);
    set.name = set_name;
    const NativeEngine native(set);
    return EnginesOf(graph, PickEngine(EngineChoice::kAuto, native));
  };
  EXPECT_EQ(engine("neon_dot", kQbint4, 32, 1), "native:2");
  EXPECT_EQ(engine("neon_dot", kQbint4, 32, 2), "xnnpack:2");
  EXPECT_EQ(engine("neon_dot", kQbint4, 64, 2), "xnnpack:2");
  EXPECT_EQ(engine("neon_dot", kQbint4, 256, 2), "native:2");
  EXPECT_EQ(engine("neon_i8mm", kQcint8, 32, 1), "xnnpack:2");  // a modelled lead, but no clear one
  EXPECT_EQ(engine("neon_i8mm", kQcint4, 32, 1), "xnnpack:2");  // not modelled
  EXPECT_EQ(engine("avx_vnni", kQbint4, 32, 1), "xnnpack:2");
}

TEST(Engines, LayersThatShareAnInputShareItsQuantization) {
  Random random(7);
  const Array input = RandomArray(random, {9, 64});
  GraphBuilder builder;
  const ValueId x = builder.Input(kFp32, input.shape);
  std::vector<Layer> layers;
  for (DataType type : {kQbint4, kQcint8, kQcint4}) {
    layers.push_back(Layer::Make(random, type, 24, 64));
    const ValueId y = layers.back().AddTo(builder, Concat(type), x);
    builder.Output(builder.Add(Op::kMaximum, {y, y}));
  }
  const Graph graph = Must(std::move(builder).Build());
  EXPECT_EQ(EnginesOf(graph, PickEngine(EngineChoice::kNative)), "native:4 xnnpack:3");
  const std::vector<Array> outputs = RunEveryWay(graph, {input}, EngineChoice::kNative);
  for (size_t i = 0; i < layers.size(); ++i) EXPECT_TRUE(IsClose(outputs[i], Reference(layers[i], input, true), 2e-5));
}

TEST(Linear, NativeFp32MatchesXnnpackAtEveryEdgeOfItsTiles) {
  const ThreadPool pool = MakeThreadPool(2);
  for (uint32_t seed = 0; seed < 8; ++seed) {
    Random random(seed);
    const size_t channels = Between(random, 128, 200), depth = Between(random, 128, 500);
    const bool transposed = seed % 2 != 0;
    const Array input = RandomArray(random, {seed < 2 ? 1 : Between(random, 2, 200), depth});
    GraphBuilder builder;
    std::vector<ValueId> operands = {
        builder.Input(kFp32, input.shape),
        builder.Constant("weights", transposed ? Shape{depth, channels} : Shape{channels, depth},
                         RandomFloats(random, channels * depth))};
    if (seed % 4 < 2) operands.push_back(builder.Constant("bias", {channels}, RandomFloats(random, channels)));
    builder.Output(builder.Add(Op::kLinear, operands, Product{transposed}, {.min = -5}));
    const Graph graph = Must(std::move(builder).Build());
    EXPECT_EQ(EnginesOf(graph, PickEngine(EngineChoice::kNative)), "native:1");
    EXPECT_TRUE(IsClose(RunEveryWay(graph, {input}, EngineChoice::kNative, pool.get())[0],
                        Numbers(RunEveryWay(graph, {input}, EngineChoice::kXnnpack)[0]), 1e-5))
        << seed;
  }
}

TEST(Linear, ShapesMayChangeFromRunToRun) {
  for (EngineChoice engine : kBothEngines) {
    Random random(9);
    const Layer layer = Layer::Make(random, kQbint4, 33, 64);
    const auto executable = Must(Compile(OneLayer(layer, {300, 64}), {PickEngine(engine)}));
    for (size_t rows : {2, 1, 300, 0, 7, 7, 150}) {
      const Array input = RandomArray(random, {rows, 64});
      EXPECT_TRUE(IsClose(Must(tools::RunArrays(*executable, {input}))[0], Reference(layer, input, true), 2e-5))
          << rows;
    }
  }
}

}  // namespace
}  // namespace tare::test
