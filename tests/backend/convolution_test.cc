// The native engine's convolutions and static int8 layers, against XNNPACK's.

#include "backend/base/thread_pool.h"
#include "backend/engines/native/engine.h"
#include "tests/support/running.h"

namespace tare::test {
namespace {

using enum DataType;

// One layer with a random window, which in one case of four is a linear layer instead.
struct RandomLayer {
  RandomLayer(uint32_t seed, size_t least_depth) : random(seed), is_linear(seed % 4 == 3) {
    const auto up_to = [&](uint32_t least, uint32_t most) {
      return static_cast<uint32_t>(Between(random, least, most));
    };
    if (seed % 4 < 2) {
      window = {up_to(1, 4), up_to(1, 4), up_to(1, 3), up_to(1, 3), up_to(1, 2),
                up_to(1, 2), up_to(0, 4), up_to(0, 4), up_to(0, 4), up_to(0, 4)};
    }
    const size_t depth = least_depth / (window.height * window.width) + up_to(1, 40);
    channels = seed % 3 == 0 ? up_to(56, 64) : up_to(128, 150);
    input_shape = {up_to(1, 2), up_to(7, 14), up_to(7, 14), depth};
    weights_shape = is_linear ? Shape{channels, depth} : Shape{channels, window.height, window.width, depth};
  }

  Op op() const { return is_linear ? Op::kLinear : Op::kConv; }
  Attributes attributes() const { return is_linear ? Attributes(Product()) : Convolution{window}; }

  Array RandomCodes(const Shape& shape) {
    std::vector<float> codes = RandomFloats(random, shape.element_count());
    for (float& code : codes) code *= 127;
    return MakeArray(kQint8, shape, codes);
  }

  Random random;
  bool is_linear;
  Window window;
  size_t channels = 0;
  Shape input_shape, weights_shape;
};

Array RunNatively(const Graph& graph, const Array& input, const kernels::KernelSet& set, pthreadpool_t pool) {
  const NativeEngine engine(set);
  const auto executable =
      Must(Compile(graph, {.pick_engine = PickEngine(EngineChoice::kNative, engine), .pool = pool}));
  EXPECT_EQ(executable->steps().size(), 1);
  EXPECT_EQ(executable->steps().at(0).engine, &engine);
  return Must(tools::RunArrays(*executable, {input}))[0];
}

std::vector<const kernels::KernelSet*> SetsOfThisCpu() {
  std::vector<const kernels::KernelSet*> sets;
  for (const kernels::KernelSet* set : kernels::AllKernelSets()) {
    if (set->RunsOn(kernels::HostCpuFeatures())) sets.push_back(set);
  }
  return sets;
}

// XNNPACK does the reference in fp32, on the numbers that fp16 holds.
TEST(NativeLayers, FloatOnesAreWithinARoundingOfTheirType) {
  const ThreadPool pool = MakeThreadPool(3);
  for (uint32_t seed = 0; seed < 24; ++seed) {
    RandomLayer layer(seed, 64);
    const DataType type = seed < 8 ? kFp32 : kFp16, weights_type = seed < 16 ? kFp32 : kFp16;
    std::vector<std::vector<float>> numbers;
    const Shape shapes[] = {layer.input_shape, layer.weights_shape, {layer.channels}};
    for (const Shape& shape : shapes) {
      const std::vector<double> rounded = Numbers(RandomArray(layer.random, shape, type));
      numbers.emplace_back(rounded.begin(), rounded.end());
    }
    const auto build = [&](DataType input, DataType constants) {
      GraphBuilder builder;
      std::vector<ValueId> operands = {builder.Input(input, shapes[0])};
      for (size_t i = 1; i < (seed % 5 == 0 ? 2 : 3); ++i) {
        operands.push_back(
            builder.Constant(Concat(i), constants, shapes[i], MakeArray(constants, shapes[i], numbers[i]).bytes));
      }
      builder.Output(builder.Add(layer.op(), operands, layer.attributes(), {.min = -4}));
      return Must(std::move(builder).Build());
    };
    const std::vector<double> expected =
        Numbers(RunEveryWay(build(kFp32, kFp32), {MakeArray(kFp32, shapes[0], numbers[0])}, EngineChoice::kXnnpack)[0]);
    const Graph graph = build(type, weights_type);
    const Array input = MakeArray(type, shapes[0], numbers[0]);
    const Array result = RunEveryWay(graph, {input}, EngineChoice::kNative, pool.get())[0];
    EXPECT_EQ(result.bytes, RunNatively(graph, input, *SetsOfThisCpu()[0], nullptr).bytes) << seed;
    for (const kernels::KernelSet* set : SetsOfThisCpu()) {
      EXPECT_TRUE(IsClose(RunNatively(graph, input, *set, pool.get()), expected, type == kFp16 ? 5e-4 : 1e-5))
          << seed << " " << set->name;
    }
  }
}

TEST(NativeLayers, StaticInt8OnesGiveXnnpacksBits) {
  const ThreadPool pool = MakeThreadPool(3);
  for (uint32_t seed = 0; seed < 20; ++seed) {
    RandomLayer layer(seed, 256);
    const auto zero_point = [&] { return static_cast<int32_t>(Between(layer.random, 0, 255)) - 128; };
    // A scale of a power of two makes for ties.
    const Quantization input{seed % 2 == 0 ? 0.03F : 0x1p-5F, zero_point()}, output{0.5F, zero_point() / 2};
    std::vector<float> scales = RandomFloats(layer.random, layer.channels);
    for (float& scale : scales) scale = seed % 2 == 0 ? 0.004F + scale / 500 : 0x1p-8F;
    std::vector<int32_t> bias(layer.channels);
    for (int32_t& number : bias) number = 500 * zero_point();
    const Array weights = layer.RandomCodes(layer.weights_shape);

    GraphBuilder builder;
    std::vector<ValueId> operands = {builder.Input(kQint8, layer.input_shape, 0, input)};
    if (seed % 5 == 0) {
      operands.push_back(builder.Constant("w", kQint8, weights.shape, weights.bytes, {scales[0]}));
      operands.push_back(builder.Constant("b", kQint32, {bias.size()}, std::as_bytes(std::span(bias)), {scales[0]}));
    } else {
      operands.push_back(builder.PerChannelConstant("w", kQcint8, weights.shape, weights.bytes, scales));
      operands.push_back(
          builder.PerChannelConstant("b", kQcint32, {bias.size()}, std::as_bytes(std::span(bias)), scales));
    }
    if (seed % 7 == 6) operands.pop_back();
    const Limits limits = seed % 3 == 1 ? Limits{0, 6.1F} : Limits();
    const bool clamps_apart = seed % 6 == 1;
    const ValueId y =
        builder.AddAs(kQint8, output, layer.op(), operands, layer.attributes(), clamps_apart ? Limits() : limits);
    builder.Output(clamps_apart ? builder.Add(Op::kClamp, {y}, {}, limits) : y);
    const Graph graph = Must(std::move(builder).Build());

    const Array codes = layer.RandomCodes(layer.input_shape);
    const auto as_written = Must(Compile(graph, {.pick_engine = PickEngine(EngineChoice::kXnnpack), .fuse = false}));
    const Array expected = Must(tools::RunArrays(*as_written, {codes}))[0];
    EXPECT_EQ(RunEveryWay(graph, {codes}, EngineChoice::kNative)[0].bytes, expected.bytes) << seed;
    for (const kernels::KernelSet* set : SetsOfThisCpu()) {
      EXPECT_EQ(RunNatively(graph, codes, *set, pool.get()).bytes, expected.bytes) << seed << " " << set->name;
    }
  }
}

}  // namespace
}  // namespace tare::test
