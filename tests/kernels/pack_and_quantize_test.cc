#include <algorithm>
#include <cmath>
#include <map>

#include "backend/packed/stored_layout.h"
#include "kernels/targets.h"
#include "tests/kernels/guarded_buffer.h"
#include "tests/kernels/kernel_test.h"

namespace tare::testing {
namespace {

using kernels::ActivationCode;
using kernels::FloatType;
using kernels::WeightFormat;

// Both scalings share a packer.
std::vector<KernelCase> AllPackers() {
  std::vector<KernelCase> cases = AllKernelCases();
  std::ranges::copy_if(AllKernelCases(kernels::Scaling::kPerBlock), std::back_inserter(cases),
                       [](const KernelCase& each) { return each.set.For(each.format).pack == nullptr; });
  return cases;
}

using PackTest = KernelTest;
INSTANTIATE_TEST_SUITE_P(All, PackTest, ::testing::ValuesIn(AllPackers()), ::testing::PrintToStringParamName());

TEST_P(PackTest, WritesEveryByteWhateverTheThreads) {
  for (const size_t depth : {1, 33, 2011}) {
    const Layer layer = RandomLayer(261, depth);
    EXPECT_EQ(Pack(layer, nullptr, /*fill=*/0x00), Pack(layer, pool(), /*fill=*/0xFF)) << "K=" << depth;
  }
}

TEST_P(PackTest, PanelsPackAlone) {
  const Layer layer = RandomLayer(70, 75);
  const QuantizedLinear linear = Linear(layer);
  std::vector<std::byte> streamed;
  for (size_t first = 0; first < linear.panels(); first += 2) {
    const size_t count = std::min<size_t>(2, linear.panels() - first);
    const GuardedBuffer piece(count * linear.panel_bytes());
    linear.PackPanels(layer.source(), first, count, piece.data(), nullptr);
    streamed.insert(streamed.end(), piece.data(), piece.data() + count * linear.panel_bytes());
  }
  EXPECT_EQ(streamed, Pack(layer));
}

// Cache files outlive the code. If this fails, the layout has changed, and its id must change with it.
TEST_P(PackTest, LayoutIdNamesTheseBytes) {
  const Layer layer = RandomLayer(21, 75, 64);
  uint64_t hash = 0;
  for (const std::byte byte : Pack(layer)) hash = hash * 1000003 + static_cast<uint8_t>(byte);
  // By the layout's id, then by format.
  const std::map<std::string, std::array<uint32_t, kernels::kWeightFormats>> hashes = {
      {"panel16x4.1",
       {1694746168, 2014233812, 516681572, 684598024, 1483296471, 2822984906, 2114434552, 3488734508, 2348783898,
        2084759538, 3889117249, 3107272299, 3308701519, 4061712051, 4071190856}},
      {"columns4x4.1",
       {1505183806, 1723116781, 547406993, 495035662, 1014005042, 2765236548, 3444661751, 775416069, 407937393,
        162148365, 603924702, 1457795268, 1922603208, 1330861229, 1340340009}},
      {"columns2x8.1",
       {2021303099, 2969847981, 3386101525, 1011154930, 4155757379, 3240095365, 3531800262, 1068351607, 2437969527,
        582452184, 2748603271, 3006668702, 1384259043, 126667899, 136146704}}};
  EXPECT_EQ(hash % 4294967291, hashes.at(GetParam().set.order.id)[static_cast<size_t>(format())]);
}

// A packed model has no other copy of its weights.
TEST_P(PackTest, EverySourceByteCanBeReadBack) {
  for (const int zero_point : {8, 0}) {
    Layer layer = RandomLayer(37, 64 + 2 * (random_() % 100), zero_point == 8 ? 32 : 64);
    if (format() == WeightFormat::kQb4 || format() == WeightFormat::kQc4) layer.zero_point = zero_point;
    const std::vector<std::byte> packed = Pack(layer);
    const StoredLayout layout = StoredLayout::OfQuantized(GetParam().set.order, layer.shape, layer.zero_point, 3);
    ASSERT_EQ(layout.bytes(), packed.size());
    const kernels::WeightSource source = layer.source();
    const void* const originals[] = {source.weights, source.scales, source.bias};
    for (size_t i = 0; i < std::size(originals) && originals[i] != nullptr; ++i) {
      std::vector<std::byte> restored(layout.SourceBytes(i));
      layout.ReadBack(i, packed.data(), layer.shape.channels, restored.data());
      EXPECT_TRUE(!restored.empty() && std::memcmp(restored.data(), originals[i], restored.size()) == 0)
          << "source " << i;
    }
  }
}

TEST(Targets, DescribeTheSetsOfThisBuild) {
  for (const kernels::KernelSet* set : kernels::AllKernelSets()) {
    const kernels::Target* target = kernels::FindTarget(set->name);
    ASSERT_NE(target, nullptr) << set->name;
    EXPECT_EQ(target->needs, set->needs) << set->name;
    EXPECT_EQ(std::string_view(target->order.id), set->order.id) << set->name;
    EXPECT_EQ(target->band_lanes, set->decoder.band_lanes) << set->name;
    EXPECT_EQ(target->qc8_activations, set->For(WeightFormat::kQc8).activations.code) << set->name;
  }
}

class QuantizeTest : public KernelTest {
 protected:
  void ExpectReference(FloatType type, const std::vector<float>& row) const {
    const kernels::Kernel& kernel = GetParam().set.For(format());
    const ActivationCode code = kernel.activations.code;
    const GuardedBuffer input(Encode(type, row));
    const kernels::ActivationLayout layout = kernel.activations;
    const size_t run_bytes = layout.PaddedRows(1) * layout.block_bytes();
    const GuardedBuffer tile(kernels::DivideRoundingUp(row.size(), 32) * run_bytes);
    const auto [scale, zero_point] = kernel.quantize({input.data(), type, row.size(), layout, tile.data(), 1, 0});

    const int offset = CodeOffset(code);
    std::vector<int> values;
    for (size_t k = 0; k < row.size(); ++k) {
      const size_t i = k % 32;
      const size_t at = code == ActivationCode::kUint16 ? i % 2 * 32 + i / 2 * 2
                        : layout.is_paired()            ? i + i / 8 * 8
                                                        : i;
      values.push_back(static_cast<int8_t>(static_cast<uint8_t>(tile.data()[k / 32 * run_bytes + at]) - offset));
    }
    const QuantizedRow expected = QuantizeRow(type, row);
    const bool all_zero = std::all_of(row.begin(), row.end(), [](float x) { return x == 0; });
    EXPECT_EQ(scale, all_zero ? 0 : expected.scale);
    EXPECT_EQ(zero_point - offset, expected.zero_point);
    EXPECT_EQ(values, expected.values);
  }
};
INSTANTIATE_TEST_SUITE_P(All, QuantizeTest, ::testing::ValuesIn(AllKernelCases()), ::testing::PrintToStringParamName());

TEST_P(QuantizeTest, EveryLengthOfTail) {
  for (const FloatType type : {FloatType::kFp32, FloatType::kFp16}) {
    for (size_t depth = 1; depth <= 100; ++depth) ExpectReference(type, RandomRows(type, 1, depth, random_));
  }
}

TEST_P(QuantizeTest, TiesGoToEven) {
  for (const float low : {-100.0F, -101.0F, -100.5F, -101.5F}) {
    std::vector<float> row;
    for (int i = 0; i <= 510; ++i) row.push_back(low + 0.5F * i);
    ExpectReference(FloatType::kFp32, row);
    ExpectReference(FloatType::kFp16, row);
  }
}

TEST_P(QuantizeTest, EveryMagnitude) {
  for (const FloatType type : {FloatType::kFp32, FloatType::kFp16}) {
    for (int exponent = -24; exponent <= 13; ++exponent) {
      std::vector<float> row = RandomRows(type, 1, 50, random_);
      for (float& x : row) x = RoundTo(type, std::ldexp(x, exponent));
      ExpectReference(type, row);
    }
  }
}

TEST(KernelTableTest, ChoosesTheBestSetThatRuns) {
  using namespace kernels;
  EXPECT_STREQ(ChooseKernelSet(0).name, "portable");
#if defined(__x86_64__)
  EXPECT_STREQ(ChooseKernelSet(kAvxVnni).name, "portable");
  EXPECT_STREQ(ChooseKernelSet(kAvx2).name, "avx2");
  EXPECT_STREQ(ChooseKernelSet(kAvx2 | kAvxVnni).name, "avx_vnni");
  EXPECT_STREQ(ChooseKernelSet(kAvx2 | kAvxVnni | kAvx512Vnni).name, "avx512_vnni");
#elif defined(__aarch64__)
  EXPECT_STREQ(ChooseKernelSet(kNeonDot).name, "neon_dot");
  EXPECT_STREQ(ChooseKernelSet(kNeonDot | kNeonI8mm).name, "neon_i8mm");
#endif
}

// The other tests leave out the sets that this CPU lacks. This one names them in the log.
TEST(KernelTableTest, HostRunsEverySet) {
  std::string absent;
  for (const kernels::KernelSet* set : kernels::AllKernelSets()) {
    if (!set->RunsOn(kernels::HostCpuFeatures())) absent.append(" ").append(set->name);
  }
  if (!absent.empty()) GTEST_SKIP() << "Not run natively:" << absent;
  EXPECT_EQ(&kernels::ChooseKernelSet(kernels::HostCpuFeatures()), kernels::AllKernelSets().front());
}

TEST(QuantizedLinearTest, RefusesShapesWithoutAKernel) {
  EXPECT_TRUE(QuantizedLinear::Supports({WeightFormat::kQc4, 1, 1}));
  EXPECT_TRUE(QuantizedLinear::Supports({WeightFormat::kQc8, 1, kernels::kMaxDepth}));
  EXPECT_TRUE(QuantizedLinear::Supports({WeightFormat::kQb4, 1, 192, 96}));
  EXPECT_FALSE(QuantizedLinear::Supports({WeightFormat::kQc8, 1, kernels::kMaxDepth + 1}));
  EXPECT_FALSE(QuantizedLinear::Supports({WeightFormat::kQc8, 0, 1}));
  EXPECT_FALSE(QuantizedLinear::Supports({WeightFormat::kQc8, 1, 0}));
  EXPECT_TRUE(QuantizedLinear::Supports({WeightFormat::kQk4, 1, 512, 256}));
  EXPECT_FALSE(QuantizedLinear::Supports({WeightFormat::kQk4, 1, 512, 128}));
  for (const size_t group_size : {0, 48, 128}) {
    EXPECT_FALSE(QuantizedLinear::Supports({WeightFormat::kQb4, 1, 192, group_size})) << group_size;
  }
}

}  // namespace
}  // namespace tare::testing
