// That each field of the builder's structs reaches the graph. The operators themselves are tested in tests/backend.

#include <filesystem>

#include "tests/runtime/support.h"

namespace tare::test {
namespace {

using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::Pointwise;

class BuilderTest : public ApiTest {
 protected:
  tare_value Input(List<size_t> extents) { return builder.Input({.shape = Dims(extents)}); }
  tare_value Constant(List<size_t> extents, const Floats& data) {
    return builder.Constant({.shape = Dims(extents), .data = In(data)});
  }

  // Ends a method, saves the model and opens that method.
  Session Open(List<tare_value> outputs) {
    const std::string name = std::to_string(++methods);
    Ok(builder.EndMethod(name, outputs));
    Ok(builder.Save(path));
    return Ok(Session::Open(context, Ok(Model::Open(path)), {.method = name.c_str()}));
  }

  Floats Evaluate(tare_value output, const Floats& input) {
    Session session = Open({output});
    output_shape = Extents(session.outputs()[0].shape);
    return RunOnce(session, input);
  }

  // On the matrix [[1, 2, 3], [4, 5, 6]].
  Floats OnMatrix(const char* op, const tare_node& node) {
    return Evaluate(builder.Node(op, {Input({2, 3})}, node), {1, 2, 3, 4, 5, 6});
  }
  // On the same numbers as an image of one channel.
  Floats OnImage(const char* op, const tare_node& node, std::vector<tare_value> operands = {}) {
    operands.insert(operands.begin(), Input({1, 2, 3, 1}));
    return Evaluate(builder.Node(op, operands, node), {1, 2, 3, 4, 5, 6});
  }

  Expected<> End(tare_value output) { return builder.EndMethod("forward", {output}); }

  Context context = Ok(Context::Create({.threads = 1}));
  Builder builder = Ok(Builder::Create());
  const std::string path = folder / "built.tare";
  int methods = 0;
  std::vector<size_t> output_shape;
};

TEST_F(BuilderTest, QuantizedWeightsHaveTheLayoutThatTheHeaderGives) {
  // Two channels of 64 weights: 1, -2, 1, -2, ... and 3, 3, ... The input's ends make its quantization exact.
  std::vector<uint8_t> nibbles(32, 0x69);
  nibbles.resize(64, 0xBB);
  std::vector<int8_t> bytes(128, 3);
  for (size_t i = 0; i < 64; ++i) bytes[i] = i % 2 == 0 ? 1 : -2;
  Floats input(64);
  input[0] = 255;
  input[33] = 10;
  const Floats per_channel = {0.5, 2};
  const std::vector<uint16_t> per_group = {0x3F00, 0x3F80, 0x4000, 0x4080};  // 0.5, 1, 2, 4

  const auto linear = [&](tare_tensor weights) {
    weights.shape = Dims({2, 64});
    const tare_value rows = builder.Node("convert", {Input({1, 64})}, {}, tare_tensor{.type = TARE_QD8});
    return Evaluate(builder.Node("linear", {rows, builder.Constant(weights), Constant({2}, {100, 200})}), input);
  };
  EXPECT_THAT(linear({.type = TARE_QC8, .data = In(bytes), .scales = In(per_channel)}), ElementsAre(217.5, 1790));
  EXPECT_THAT(linear({.type = TARE_QC4, .data = In(nibbles), .scales = In(per_channel)}), ElementsAre(217.5, 1790));
  EXPECT_THAT(linear({.type = TARE_QB4, .group_size = 32, .data = In(nibbles), .scales = In(per_group)}),
              ElementsAre(207.5, 1850));
}

TEST_F(BuilderTest, PortsCarryTheirQuantization) {
  const tare_value x = builder.Input({.type = TARE_QINT8, .shape = Dims({2}), .scale = 0.5, .zero_point = -3});
  Session session = Open({builder.Node("convert", {x}, {}, tare_tensor{.type = TARE_FP32})});
  const tare_port port = session.inputs()[0];
  EXPECT_TRUE(port.type == TARE_QINT8 && port.scale == 0.5 && port.zero_point == -3 && port.bytes == 2);
  Floats y(2);
  Ok(session.Run({In(std::vector<int8_t>{-3, 7})}, {Out(y)}));
  EXPECT_THAT(y, ElementsAre(0, 5));
}

TEST_F(BuilderTest, AttributesOfMatrices) {
  EXPECT_THAT(OnMatrix("clamp", {.min = 2, .max = 4}), ElementsAre(2, 2, 3, 4, 4, 4));
  EXPECT_THAT(OnMatrix("transpose", {.order = Dims({1, 0})}), ElementsAre(1, 4, 2, 5, 3, 6));
  EXPECT_THAT(OnMatrix("slice", {.shape = Dims({0, 2}), .before = Dims({0, 1})}), ElementsAre(2, 3, 5, 6));
  EXPECT_THAT(OnMatrix("pad", {.fill = 9, .before = Dims({0, 1}), .after = Dims({1, 0})}),
              ElementsAre(9, 1, 2, 3, 9, 4, 5, 6, 9, 9, 9, 9));
  OnMatrix("reshape", {.shape = Dims({0, 2})});
  EXPECT_THAT(output_shape, ElementsAre(3, 2));
  EXPECT_THAT(Evaluate(builder.Node("leaky_relu", {Input({2})}, {.slope = 0.25}), {-4, 4}), ElementsAre(-1, 4));
  EXPECT_THAT(Evaluate(builder.Node("concat", {Input({2, 1}), Constant({2, 1}, {8, 9})}, {.axis = 1}), {1, 2}),
              ElementsAre(1, 8, 2, 9));
  const tare_node limited{.clamp = true, .transposed = true, .min = 0, .max = 40};
  EXPECT_THAT(Evaluate(builder.Node("linear", {Input({1, 2}), Constant({2, 2}, {1, 2, 3, 4})}, limited), {1, 10}),
              ElementsAre(31, 40));
}

TEST_F(BuilderTest, AttributesOfImages) {
  EXPECT_THAT(OnImage("max_pool", {.window = {.size = {1, 2}}}), ElementsAre(2, 3, 5, 6));
  EXPECT_THAT(OnImage("conv", {.window = {.stride = {1, 2}}}, {Constant({1, 1, 1, 1}, {2})}), ElementsAre(2, 6, 8, 12));
  EXPECT_THAT(OnImage("conv", {.window = {.size = {1, 2}, .dilation = {1, 2}}}, {Constant({1, 1, 2, 1}, {1, 10})}),
              ElementsAre(31, 64));
  EXPECT_THAT(OnImage("conv", {.window = {.pad_before = {0, 1}, .pad_after = {1, 0}}}, {Constant({1, 1, 1, 1}, {1})}),
              ElementsAre(0, 1, 2, 3, 0, 4, 5, 6, 0, 0, 0, 0));
  OnImage("transposed_conv", {.output_padding = {1, 0}, .window = {.size = {2, 2}, .stride = {2, 2}}},
          {Constant({1, 2, 2, 1}, {1, 1, 1, 1})});
  EXPECT_THAT(output_shape, ElementsAre(1, 5, 6, 1));
  EXPECT_THAT(OnImage("resize_bilinear", {.align_corners = true, .shape = Dims({3, 2})}),
              Pointwise(FloatNear(1e-6), Floats{1, 3, 2.5, 4.5, 4, 6}));
  OnImage("global_average_pool", {});
  EXPECT_THAT(output_shape, ElementsAre(1, 1));
  OnImage("global_average_pool", {.keep_dims = true});
  EXPECT_THAT(output_shape, ElementsAre(1, 1, 1, 1));
  const tare_value pixel = Input({1, 1, 1, 2});
  EXPECT_THAT(Evaluate(builder.Node("depthwise_conv", {pixel, Constant({1, 1, 1, 2}, {2, 3})}, {.groups = 2}), {1, 10}),
              ElementsAre(2, 30));
}

TEST_F(BuilderTest, SecondOutputIsTheNextValueAndMayNotOverlapTheFirst) {
  const tare_value maxima = builder.Node("argmax_pool", {Input({1, 2, 2, 1})}, {.window = {{2, 2}, {2, 2}}});
  Session session = Open({maxima, maxima + 1});
  const Floats image = {1, 2, 3, 7};
  Floats maximum(1);
  std::vector<int32_t> position(1);
  Ok(session.Run({In(image)}, {Out(maximum), Out(position)}));
  EXPECT_TRUE(maximum[0] == 7 && position[0] == 3 && session.outputs()[1].type == TARE_INT32);
  EXPECT_TRUE(Fails(session.Run({In(image)}, {Out(maximum), Out(maximum)}), TARE_BAD_ARGUMENT, "overlaps output 0"));
}

TEST_F(BuilderTest, MethodsStoreEqualConstantsOnce) {
  const Floats ones(4096, 1);
  for (const char* op : {"add", "multiply"}) Open({builder.Node(op, {Input({4096}), Constant({4096}, ones)})});
  EXPECT_THAT(Ok(Model::Open(path)).methods(), ElementsAre("1", "2"));
  EXPECT_LT(ReadFile(path).size(), 2 * In(ones).size);
}

TEST_F(BuilderTest, MistakesAreNamedAndTheNextMethodStartsAfresh) {
  EXPECT_TRUE(Fails(End(builder.Node("relu6", {Input({1})})), TARE_BAD_ARGUMENT, "no operator 'relu6'"));
  EXPECT_TRUE(Fails(End(builder.Node(nullptr, {})), TARE_BAD_ARGUMENT, "the operator is null"));
  EXPECT_TRUE(Fails(End(tare_builder_node(builder.get(), nullptr)), TARE_BAD_ARGUMENT, "the node is null"));
  EXPECT_TRUE(Fails(End(tare_builder_input(builder.get(), nullptr)), TARE_BAD_ARGUMENT, "the tensor is null"));
  EXPECT_TRUE(Fails(End(builder.Input({.type = tare_type(-1)})), TARE_BAD_ARGUMENT, "no type -1"));
  EXPECT_TRUE(Fails(End(builder.Input({.dynamic_axes = 2, .shape = Dims({1})})), TARE_BAD_ARGUMENT, "dynamic_axes"));
  EXPECT_TRUE(Fails(End(builder.Constant({.type = TARE_QC8, .name = "w"})), TARE_BAD_ARGUMENT, "w: the table"));
  EXPECT_TRUE(Fails(End(builder.Node("add", {Input({2}), Input({3})})), TARE_BAD_ARGUMENT, "do not broadcast"));
  EXPECT_TRUE(Fails(End(builder.Node("abs", {7})), TARE_BAD_MODEL, "no value 7"));
  EXPECT_TRUE(Fails(End(builder.Node("abs", {0})), TARE_BAD_MODEL, "not written yet"));
  EXPECT_TRUE(Fails(End(builder.Node("abs", {})), TARE_BAD_MODEL, "0 input(s)"));
  EXPECT_TRUE(Fails(End(Constant({3}, {1, 2})), TARE_BAD_MODEL, "8 bytes, but needs 12"));
  EXPECT_TRUE(Fails(End(7), TARE_BAD_MODEL, "no value 7"));
  EXPECT_TRUE(Fails(builder.EndMethod("forward", {}), TARE_BAD_ARGUMENT, "needs an output"));
  EXPECT_THAT(Evaluate(builder.Node("negate", {Input({1})}), {2}), ElementsAre(-2));
}

TEST_F(BuilderTest, FirstMistakeIsTheOneReported) {
  const tare_value sum = builder.Node("add", {Input({2}), Input({3})});
  EXPECT_TRUE(Fails(End(builder.Node("relu6", {sum})), TARE_BAD_ARGUMENT, "do not broadcast"));
}

TEST_F(BuilderTest, TakenNameIsRefusedWithoutSpoilingTheModel) {
  Ok(End(builder.Node("abs", {Input({1})})));
  EXPECT_TRUE(Fails(End(builder.Node("abs", {Input({1})})), TARE_BAD_ARGUMENT, "a name of its own"));
  EXPECT_TRUE(Fails(builder.EndMethod("", {Input({1})}), TARE_BAD_ARGUMENT, "a name of its own"));
  Ok(builder.Save(path));
}

TEST_F(BuilderTest, FailedSaveLeavesNoFile) {
  EXPECT_TRUE(Fails(builder.Save(path), TARE_BAD_ARGUMENT, "nothing to save"));
  Ok(End(builder.Node("abs", {Input({1})})));
  EXPECT_TRUE(Fails(builder.Save(folder / "absent/built.tare"), TARE_IO_ERROR, "absent"));
  EXPECT_TRUE(std::filesystem::is_empty(folder / ""));
}

}  // namespace
}  // namespace tare::test
