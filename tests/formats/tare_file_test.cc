#include "backend/formats/tare_file.h"

#include "tests/support/running.h"
#include "tests/support/watched_file_system.h"

namespace tare::test {
namespace {

// Every kind of attribute, none at its default. The released sample file holds this graph, so it must not change.
Graph EveryAttribute() {
  Random random(1);
  GraphBuilder b;
  ValueId x = b.Input(DataType::kFp32, {2, 6, 7, 4}, /*dynamic_axes=*/1);
  const ValueId filter = b.Constant("filter", {4, 2, 3, 2}, RandomFloats(random, 48));
  x = b.Add(Op::kTransposedConv, {x, filter}, Convolution{{2, 3, 2, 3, 1, 2, 1, 2, 0, 3}, 2, 1, 2}, {-0.5f, 0.75f});
  x = b.Add(Op::kMaxPool, {x}, Pooling{{3, 2, 2, 1, 1, 2, 1, 0, 1, 1}});
  x = b.Add(Op::kResizeBilinear, {x}, Resizing{5, 4, true});
  x = b.Add(Op::kPad, {x}, Padding{{0, 1, 0, 0}, {0, 0, 2, 1}, 0.25f});
  x = b.Add(Op::kSlice, {x}, Region{{0, 1, 2, 0}, {0, 4, 3, 0}});
  x = b.Add(Op::kTranspose, {x}, Permutation{{0, 3, 1, 2}});
  x = b.Add(Op::kConcat, {x, b.Add(Op::kLeakyRelu, {x}, Slope{0.125f})}, Axis{3});
  x = b.Add(Op::kGlobalAveragePool, {x}, Reduction{false});
  x = b.Add(Op::kReshape, {x}, NewShape{{0, 3}});
  x = b.Add(Op::kLinear, {x, b.Constant("matrix", {3, 2}, RandomFloats(random, 6))}, Product{true});
  b.Output(b.AddAs(DataType::kQint8, {0.01f, -3}, Op::kConvert, {x}));
  Graph graph = Must(std::move(b).Build());
  graph.inputs[0].dim_order = {0, 2, 3, 1};
  return graph;
}

void ExpectHoldsBothGraphs(const std::string& path) {
  const auto model = Must(ModelFile::Open(path));
  EXPECT_THAT(model->methods(), testing::ElementsAre("forward", "image"));
  Random random(2);
  const Array rows = RandomArray(random, {3, 64});
  EXPECT_TRUE(RunEveryWay(Must(model->ReadMethod()), {rows}) == RunEveryWay(SmallModel(1), {rows}));
  const Array image = RandomArray(random, {1, 4, 6, 7});
  EXPECT_TRUE(RunEveryWay(Must(model->ReadMethod("image")), {image}) == RunEveryWay(EveryAttribute(), {image}));
}

class TareFile : public testing::Test {
 protected:
  tools::ScratchFolder folder_ = Scratch();
  std::string path_ = folder_ / "a model.tare";
};

TEST_F(TareFile, ReadsBackWhatWasWritten) {
  Must(WriteTareFile(path_, {{"forward", SmallModel(1)}, {"image", EveryAttribute()}}));
  ExpectHoldsBothGraphs(path_);
}

TEST_F(TareFile, AVersion1FileOpensWhole) { ExpectHoldsBothGraphs(TARE_TESTS_DIR "/formats/version1.tare"); }

TEST_F(TareFile, StoresEqualConstantsOnce) {
  Must(WriteTareFile(path_, {{"a", SmallModel(1)}, {"b", SmallModel(1)}}));
  const auto model = Must(ModelFile::Open(path_));
  const Graph a = Must(model->ReadMethod("a"));
  const Graph b = Must(model->ReadMethod("b"));
  EXPECT_TRUE(std::ranges::equal(a.constants, b.constants, {}, &Constant::offset, &Constant::offset));
}

TEST_F(TareFile, HoldsAnExecuTorchProgram) {
  const Graph graph = Must(Must(ModelFile::Open(TARE_TESTS_DIR "/cases/convnet_int8/model.pte"))->ReadMethod());
  Must(WriteTareFile(path_, {{"forward", graph}}));
  Random random(3);
  const Array image = RandomArray(random, {1, 3, 10, 10});
  EXPECT_TRUE(RunEveryWay(Must(Must(ModelFile::Open(path_))->ReadMethod()), {image}) == RunEveryWay(graph, {image}));
}

TEST_F(TareFile, AChangedByteIsAnErrorOrHarmless) {
  Must(WriteTareFile(path_, {{"forward", SmallModel(1)}}));
  const std::string intact = Contents(path_);
  Random random(4);
  const Array input = RandomArray(random, {1, 64});
  const auto run = [&](const std::string& contents) -> Result<std::vector<Array>> {
    TARE_ASSIGN(const auto model, ModelFile::Open(InMemory(contents)));
    TARE_ASSIGN(Graph graph, model->ReadMethod());
    TARE_ASSIGN(const auto executable, Compile(std::move(graph)));
    return tools::RunArrays(*executable, {input});
  };
  const std::vector<Array> expected = Must(run(intact));
  for (size_t at = 0; at < intact.size(); at += at < 64 ? 1 : 23) {
    std::string damaged = intact;
    damaged[at] ^= 4;
    const auto outputs = run(damaged);
    EXPECT_TRUE(!outputs.ok() || *outputs == expected) << at;
    EXPECT_FALSE(run(intact.substr(0, at)).ok()) << at;
  }
  std::string later = intact;
  later[8] = 3;
  EXPECT_FAILS(run(later), "format version 3");
}

TEST_F(TareFile, AFailedWriteLeavesTheOldFile) {
  Overwrite(path_, "old");
  int writes = 0;
  WatchedFileSystem full([&](const FileCall& call) {
    return call.kind == FileCall::kWrite && ++writes > 3 ? IoError("no space") : Status();
  });
  EXPECT_FAILS(WriteTareFile(path_, {{"forward", SmallModel(1)}}, full), "no space");
  EXPECT_FAILS(WriteTareFile(path_, {{"twin", SmallModel(1)}, {"twin", SmallModel(2)}}), "name of its own");
  EXPECT_EQ(Contents(path_), "old");
  EXPECT_FALSE(std::filesystem::exists(path_ + ".partial"));
}

}  // namespace
}  // namespace tare::test
