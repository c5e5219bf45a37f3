// What the API tells of a model, a graph and a cache file.

#include <filesystem>

#include "tests/runtime/support.h"

namespace tare::test {
namespace {

using ::testing::ElementsAre;
using DescribeTest = ApiTest;

TEST_F(DescribeTest, AModelTellsWhetherItIsPackedAndWhatItWasMadeFrom) {
  const tare_model_info plain = Ok(model.Describe());
  EXPECT_EQ(plain.packed_target, nullptr);
  EXPECT_FALSE(plain.has_tokenizer);
  EXPECT_EQ(plain.source_files, 1);
  EXPECT_EQ(plain.source_bytes, std::filesystem::file_size(model_path));

  Context context = Cached();
  for (size_t i = 0; const char* target = tare_pack_target(i); ++i) {
    Ok(context.Pack(model, folder / "packed.tare", {.target = target, .engine = TARE_ENGINE_NATIVE}));
    const Model packed = Ok(Model::Open(folder / "packed.tare"));
    EXPECT_STREQ(Ok(packed.Describe()).packed_target, target);
    EXPECT_EQ(Ok(packed.Describe()).packed_entries, kLayers);
    EXPECT_EQ(Ok(packed.Describe()).source_bytes, plain.source_bytes);
  }
}

TEST_F(DescribeTest, InputsAreKnownWithoutALoad) {
  const std::vector<tare_port> inputs = Ok(model.Inputs());
  ASSERT_EQ(inputs.size(), 1);
  EXPECT_STREQ(tare_type_name(inputs[0].type), "fp32");
  EXPECT_THAT(Extents(inputs[0].max_shape), ElementsAre(40, 64));
  EXPECT_TRUE(Fails(model.Inputs("backward"), TARE_BAD_ARGUMENT, "there is no method 'backward'"));
  EXPECT_EQ(tare_type_name(static_cast<tare_type>(1000)), nullptr);
}

TEST_F(DescribeTest, AGraphCountsItsOperatorsByEngine) {
  Context context = Cached();
  const Session session = Ok(Session::Open(context, model, {.engine = TARE_ENGINE_NATIVE}));
  const tare_graph_info graph = Ok(session.DescribeGraph());
  std::vector<std::string> rows;
  for (const tare_node_count& row : std::span(graph.operators, graph.operator_count)) {
    rows.push_back(std::to_string(row.count) + " " + row.name + " on " + row.engine);
  }
  EXPECT_THAT(rows, ::testing::Contains("3 linear qb4 on native"));
  EXPECT_EQ(graph.context_limit, 0);
  EXPECT_TRUE(Fails(Session().DescribeGraph(), TARE_BAD_ARGUMENT, "the session is null"));
}

TEST_F(DescribeTest, InspectingACacheListsDamageAndNeedNotMakeOne) {
  std::vector<std::string> damage;
  EXPECT_TRUE(Fails(Cached({.flags = TARE_OPEN_EXISTING_CACHE}).InspectCache(true, damage), TARE_IO_ERROR, cache_path));
  EXPECT_FALSE(std::filesystem::exists(cache_path));

  Ok(Cached().FillCache(model));
  std::string bytes = ReadFile(cache_path);
  bytes[bytes.size() / 2] ^= 1;
  WriteFile(cache_path, bytes);
  Context context = Cached({.flags = TARE_OPEN_EXISTING_CACHE});
  EXPECT_TRUE(std::filesystem::equivalent(Ok(context.InspectCache(false, damage)).path, cache_path));
  EXPECT_EQ(damage.size(), 0);
  Ok(context.InspectCache(true, damage));
  EXPECT_EQ(damage.size(), 1);
}

}  // namespace
}  // namespace tare::test
