// No kernel may load past the end of a caller's buffer. Every buffer here ends at a guard page, so one that does
// kills the test.

#include "backend/base/thread_pool.h"
#include "backend/engines/xnnpack/engine.h"
#include "tests/support/running.h"
#include "tools/cases/poison.h"

namespace tare::test {
namespace {

using enum DataType;

// Ragged ones, and each multiple of a vector that a kernel's loops may tell apart.
constexpr size_t kRunLengths[] = {1, 2, 3, 4, 7, 8, 12, 16, 20, 24, 32, 40, 48, 64, 96, 160};

// One operator between a caller's buffers.
class LoneNode {
 public:
  LoneNode(DataType type, uint32_t seed) : type_(type), random_(seed) {}

  GraphBuilder& builder() { return builder_; }
  Random& random() { return random_; }

  ValueId Input(const Shape& shape) {
    inputs_.push_back(RandomArray(random_, shape, type_));
    return builder_.Input(type_, shape);
  }
  // As the exporter writes them, which is in fp32 for any float.
  ValueId Weights(const Shape& shape) {
    const DataType type = IsFloat(type_) ? kFp32 : type_;
    return builder_.Constant("w", type, shape, RandomArray(random_, shape, type).bytes);
  }

  // Gives what it gives in buffers with room after them.
  void Check(ValueId output, pthreadpool_t pool = nullptr) {
    builder_.Output(output);
    const Graph graph = Must(std::move(builder_).Build());
    for (const EngineChoice engine : kBothEngines) {
      Graph guarded = graph;
      tools::Poisoner poisoner;
      poisoner.Apply(guarded);
      const auto executable = Must(Compile(std::move(guarded), {.pick_engine = PickEngine(engine), .pool = pool}));
      EXPECT_TRUE(Must(tools::RunArrays(*executable, inputs_, tools::Buffers::kGuarded)) ==
                  Must(tools::RunArrays(*executable, inputs_)));
    }
  }

 private:
  DataType type_;
  Random random_;
  GraphBuilder builder_;
  std::vector<Array> inputs_;
};

// `add` makes a node whose innermost axis has the given length.
void SweepRunLengths(std::initializer_list<DataType> types, const std::function<ValueId(LoneNode&, size_t)>& add) {
  for (const DataType type : types) {
    for (const size_t length : kRunLengths) {
      SCOPED_TRACE(Concat(type, " in runs of ", length));
      LoneNode node(type, length);
      node.Check(add(node, length));
    }
  }
}

void SweepImages(std::initializer_list<DataType> types, Op op, const Attributes& attributes) {
  SCOPED_TRACE(ToString(op));
  SweepRunLengths(types, [&](LoneNode& n, size_t channels) {
    return n.builder().Add(op, {n.Input({1, 5, 5, channels})}, attributes);
  });
}

TEST(Overreads, NoneInUnaryOperators) {
  for (auto op = Op::kAbs; op <= Op::kSoftmax; op = static_cast<Op>(static_cast<int>(op) + 1)) {
    if (op != Op::kConvert) SweepImages({kFp32, kFp16, kBf16}, op, TraitsOf(op).attributes);
  }
  for (const Op op : {Op::kClamp, Op::kLeakyRelu, Op::kSigmoid})
    SweepImages({kQint8, kQuint8}, op, TraitsOf(op).attributes);
}

TEST(Overreads, NoneInConversions) {
  for (const DataType to : {kFp32, kFp16, kQint8, kQuint8}) {
    SweepRunLengths({kFp32, kFp16, kQint8, kQuint8}, [&](LoneNode& n, size_t length) {
      return n.builder().AddAs(to, {IsFloat(to) ? 1 : 2.0f}, Op::kConvert, {n.Input({3, length})});
    });
  }
}

TEST(Overreads, NoneInBinaryOperatorsHoweverTheyBroadcast) {
  for (auto op = Op::kAdd; op <= Op::kSubtract; op = static_cast<Op>(static_cast<int>(op) + 1)) {
    for (int repeat = 0; repeat < 4; ++repeat) {
      SweepRunLengths({kFp32, kFp16, kQint8}, [&](LoneNode& n, size_t length) {
        n.random().discard(64 * (repeat + 4 * static_cast<int>(op)));
        Shape a{3, 4, length}, b = a;
        for (size_t axis = 0; axis < 3; ++axis) {
          const size_t narrowed = Between(n.random(), 0, 4);
          if (narrowed < 2) (narrowed == 0 ? a : b)[axis] = 1;
        }
        const ValueId left = n.Input(a);
        return n.builder().Add(op, {left, n.Input(b)});
      });
    }
  }
}

TEST(Overreads, NoneInMoves) {
  const auto types = {kFp32, kFp16, kQint8};
  for (Shape order : {Shape{0, 3, 1, 2}, {0, 2, 3, 1}, {0, 2, 1, 3}, {3, 2, 1, 0}, {0, 1, 3, 2}})
    SweepImages(types, Op::kTranspose, Permutation{order});
  SweepImages(types, Op::kPad, Padding{{0, 1, 0, 0}, {0, 0, 2, 0}});
  SweepImages(types, Op::kPad, Padding{{0, 0, 0, 1}, {0, 0, 0, 2}});
  SweepImages(types, Op::kSlice, Region{{0, 1, 2, 0}, {0, 4, 3, 0}});
  SweepRunLengths(types, [](LoneNode& n, size_t length) {
    const ValueId x = n.Input({3, length});
    return n.builder().Add(Op::kConcat, {x, x}, Axis{1});
  });
}

// Windows of more than 9 pixels take several passes, which load from the output.
TEST(Overreads, NoneInPools) {
  for (const Window& window : {Window{2, 2}, Window{4, 4}, Window{5, 5}, Window{3, 4, 1, 1, 1, 1, 1, 1, 1, 1}}) {
    SweepImages({kFp32, kFp16, kQint8, kQuint8}, Op::kMaxPool, Pooling{window});
    SweepImages({kFp32, kFp16}, Op::kAveragePool, Pooling{window});
  }
  SweepImages({kFp32}, Op::kArgMaxPool, Pooling{{5, 5, 5, 5}});
  SweepImages({kFp32, kFp16, kQint8, kQuint8}, Op::kGlobalAveragePool, Reduction());
  SweepImages({kFp32, kFp16, kQint8, kQuint8}, Op::kResizeBilinear, Resizing{7, 9});
}

TEST(Overreads, NoneInProducts) {
  for (const bool transposed : {false, true}) {
    SweepRunLengths({kFp32, kFp16, kQint8}, [&](LoneNode& n, size_t depth) {
      const ValueId x = n.Input({3, depth});
      return n.builder().Add(Op::kLinear, {x, n.Weights(transposed ? Shape{depth, depth} : Shape{5, depth})},
                             Product{transposed});
    });
    SweepRunLengths({kFp32, kFp16}, [&](LoneNode& n, size_t length) {
      const ValueId a = n.Input({2, 3, transposed ? length : 7});
      return n.builder().Add(Op::kBatchMatmul, {a, n.Input({2, 7, length})}, Product{transposed});
    });
  }
  for (const DataType weights : {kQcint8, kQcint4}) {
    SweepRunLengths({kFp32, kFp16}, [&](LoneNode& n, size_t depth) {
      return Layer::Make(n.random(), weights, 5, depth).AddTo(n.builder(), "w", n.Input({3, depth}));
    });
  }
}

TEST(Overreads, NoneInConvolutions) {
  for (const uint32_t size : {1, 3}) {
    for (const Op op : {Op::kConv, Op::kTransposedConv, Op::kDepthwiseConv}) {
      SweepRunLengths({kFp32, kFp16, kQint8}, [&](LoneNode& n, size_t channels) {
        const bool depthwise = op == Op::kDepthwiseConv;
        const ValueId image = n.Input({1, 4, 4, channels});
        return n.builder().Add(op, {image, n.Weights({depthwise ? 1U : 3U, size, size, channels})},
                               Convolution{{size, size}, depthwise ? static_cast<uint32_t>(channels) : 1});
      });
    }
  }
}

TEST(Overreads, NoneWhereThreadsDivideARun) {
  const ThreadPool pool = MakeThreadPool(3);
  for (const DataType type : {kFp32, kFp16, kQint8}) {
    for (const Op op : {Op::kClamp, Op::kAdd}) {
      LoneNode node(type, 1);
      const ValueId x = node.Input({32 * 6151});
      node.Check(node.builder().Add(op, std::vector(TraitsOf(op).form.min_inputs, x)), pool.get());
    }
  }
}

// Or a delegate would copy most of what it is given.
TEST(Overreads, AreNotFearedOfUsualShapes) {
  const std::tuple<DataType, Shape, Op, Attributes, bool> rows[] = {
      {kFp32, {1, 3, 224, 224}, Op::kTranspose, Permutation{{0, 2, 3, 1}}, false},
      {kFp32, {1, 197, 768}, Op::kGelu, {}, false},
      {kFp32, {6, 1500, 1500}, Op::kSoftmax, {}, false},
      {kFp16, {12, 197, 197}, Op::kSoftmax, {}, true},
  };
  for (const auto& [type, shape, op, attributes, is_feared] : rows) {
    GraphBuilder builder;
    builder.Output(builder.Add(op, {builder.Input(type, shape)}, attributes));
    const Graph graph = Must(std::move(builder).Build());
    const std::array shapes = {shape, graph.values[1].shape};
    EXPECT_EQ(XnnpackEngine().ReadsPastEnd(graph, graph.nodes[0], 0, shapes), is_feared) << ToString(op);
  }
}

}  // namespace
}  // namespace tare::test
