// Whole ExecuTorch programs: their state, their refusals, and what the compiler makes of them.
// `tare test tests/programs` checks their numbers.

#include <sys/mman.h>
#include <unistd.h>

#include "backend/formats/model_file.h"
#include "tests/support/running.h"
#include "tests/support/transformers.h"

namespace tare::test {
namespace {

using enum DataType;

Result<Graph> ReadProgram(std::string_view path, std::string_view method = {}) {
  return Must(ModelFile::Open(Concat(TARE_TESTS_DIR "/", path)))->ReadMethod(method);
}

std::unique_ptr<Executable> LoadProgram(std::string_view name, WeightCache* cache = nullptr) {
  return Must(Compile(Must(ReadProgram(Concat("programs/", name, "/model.pte"))), {.cache = cache}));
}

Result<std::vector<Array>> RunTokens(Executable& model, const std::vector<float>& tokens, float position) {
  return tools::RunArrays(model,
                          {MakeArray(kInt64, {1, tokens.size()}, tokens), MakeArray(kInt64, {1}, {&position, 1})});
}

class LanguageProgram : public testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(Both, LanguageProgram, testing::Values("llm_plain_attention", "llm_custom_attention"));

TEST_P(LanguageProgram, AnIndexOutOfRangeIsAnErrorThatChangesNothing) {
  const auto troubled = LoadProgram(GetParam()), untroubled = LoadProgram(GetParam());
  for (Executable* model : {troubled.get(), untroubled.get()}) Must(RunTokens(*model, {5, 6, 7}, 0));
  const auto capacity =
      static_cast<float>(std::ranges::max(troubled->graph().values[troubled->graph().states[0].before].shape));
  EXPECT_FAILS(RunTokens(*troubled, {1, 100000}, 1), "index 100000 is out of range");
  EXPECT_FAILS(RunTokens(*troubled, {-1}, 1), "index -1 is out of range");
  for (const float position : {-1.0F, capacity - 1, 1e18F})
    EXPECT_FAILS(RunTokens(*troubled, {1, 2}, position), "out of range");
  EXPECT_TRUE(Must(RunTokens(*troubled, {8}, 3)) == Must(RunTokens(*untroubled, {8}, 3)));
}

TEST_P(LanguageProgram, StateIsUpdatedInPlaceAndCanBeReset) {
  const auto model = LoadProgram(GetParam());
  ASSERT_FALSE(model->states().empty());
  EXPECT_TRUE(std::ranges::all_of(model->states(), &StateBuffer::in_place));
  const std::vector<Array> fresh = Must(RunTokens(*model, {8}, 3));
  Must(RunTokens(*model, {5, 6, 7}, 0));
  EXPECT_FALSE(Must(RunTokens(*model, {8}, 3)) == fresh);
  Must(model->ResetState());
  EXPECT_TRUE(Must(RunTokens(*model, {8}, 3)) == fresh);
}

TEST_P(LanguageProgram, NothingIsCopiedOrSpelledOutAroundAttention) {
  const auto model = LoadProgram(GetParam());
  const auto count = [&](Op op) { return std::ranges::count(model->graph().nodes, op, &Node::op); };
  const auto layers = std::ssize(model->states()) / 2;
  EXPECT_EQ(count(Op::kTiledAttention), layers);
  EXPECT_EQ(count(Op::kRope), 2 * layers);
  EXPECT_EQ(count(Op::kRmsNorm), 2 * layers + 1);
  EXPECT_EQ(count(Op::kSoftmax) + count(Op::kConcat) + count(Op::kReduceMean), 0);
  EXPECT_LE(count(Op::kSelect), 1) << "all layers share one mask";
}

TEST_P(LanguageProgram, AWarmLoadReadsOnlyWhatHasNoName) {
  const tools::ScratchFolder folder = Scratch();
  WeightCache cache(folder / "cache", QuickOptions());
  EXPECT_GT(LoadProgram(GetParam(), &cache)->audit().stats.named_bytes_read, 0);
  const auto warm = LoadProgram(GetParam(), &cache);
  const CacheStats& stats = warm->audit().stats;
  EXPECT_EQ(stats.misses + stats.named_bytes_read + stats.heap_bytes + stats.source_bytes_held, 0);
  EXPECT_GT(stats.hashed_bytes, 0);
  EXPECT_EQ(stats.source_bytes_read, stats.hashed_bytes);
  for (const Audit::Source& constant : warm->audit().constants) {
    EXPECT_TRUE(constant.bytes <= sizeof(double) || !constant.entries.empty()) << constant.name;
  }
}

TEST(WholeProgram, InputsMustAgreeOnTheAxesThatTheyShare) {
  const auto model = LoadProgram("bert");
  EXPECT_EQ(model->graph().inputs[0].dynamic_axes, 0b10);
  EXPECT_FAILS(model->Reshape(std::vector<Shape>{{2, 9}, {2, 1}}), "input 1", "[2, 1]", "[2, 9]");
  EXPECT_FAILS(model->Reshape(std::vector<Shape>{{2, 0}, {2, 0}}), "axis 1 of input 0", "from 1");
  Must(model->Reshape(std::vector<Shape>{{2, 9}, {2, 9}}));
}

TEST(WholeProgram, WhatCannotRunIsRefusedInOneMessage) {
  EXPECT_FAILS(ReadProgram("programs_refused/unknown_operators.pte"), "aten::nonzero.out", "aten::rand.out",
               "docs/executorch.md");
  EXPECT_FAILS(ReadProgram("programs_refused/control_flow.pte"), "control flow");
  EXPECT_FAILS(ReadProgram("programs_refused/bf16_channel_scales.pte"), "linear layer", "quantize with fp32 scales");
  EXPECT_FAILS(ReadProgram("programs_refused/shared_buffers.pte"), "shares with another method");
  EXPECT_FAILS(ReadProgram("programs_refused/other_backend.pte"), "BackendWithCompilerDemo");
  EXPECT_EQ(ReadProgram("programs_refused/control_flow.pte").status().code(), Code::kNeedsHost);
}

// A cache of rows, of which each run writes one. The output is the first row, from before the write or after it.
std::unique_ptr<Executable> RowCache(size_t rows, bool reads_old_contents) {
  GraphDraft draft(1);
  const Expr position = draft.Input(kInt64, {1}), row = draft.Input(kFp32, {1, 1024});
  const Expr before(draft.editor, draft.editor.AddValue({kFp32, {rows, 1024}})), after = Put(before, 0, position, row);
  draft.graph.states.push_back({before.id(), after.id()});
  return Must(Compile(std::move(draft).Finish({Slice(reads_old_contents ? before : after, 0, 0, 1)})));
}

double WriteFirstRow(Executable& cache, float number) {
  const std::vector<float> row(1024, number), position = {0};
  return Must(tools::RunArrays(cache, {MakeArray(kInt64, {1}, position), MakeArray(kFp32, {1, 1024}, row)}))[0].at(0);
}

TEST(State, IsNotOverwrittenWhileItsOldContentsAreWanted) {
  const auto cache = RowCache(4, /*reads_old_contents=*/true);
  EXPECT_FALSE(cache->states()[0].in_place());
  EXPECT_EQ(WriteFirstRow(*cache, 5), 0);
  EXPECT_EQ(WriteFirstRow(*cache, 6), 5);
}

TEST(State, TakesMemoryOnlyWhereItIsWritten) {
  const auto cache = RowCache(16384, /*reads_old_contents=*/false);
  EXPECT_EQ(WriteFirstRow(*cache, 5), 5);
  const StateBuffer& state = cache->states()[0];
  std::vector<unsigned char> pages(state.size() / sysconf(_SC_PAGESIZE));
  ASSERT_EQ(mincore(state.before(), state.size(), pages.data()), 0);
  EXPECT_EQ(std::ranges::count_if(pages, [](unsigned char page) { return page & 1; }), 1);
}

}  // namespace
}  // namespace tare::test
