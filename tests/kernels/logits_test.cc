#include <algorithm>
#include <cmath>

#include "tests/kernels/guarded_buffer.h"
#include "tests/kernels/kernel_test.h"

namespace tare::testing {
namespace {

class LogitsTest : public KernelTest {};

INSTANTIATE_TEST_SUITE_P(All, LogitsTest, ::testing::ValuesIn(AllSets()), ::testing::PrintToStringParamName());

TEST_P(LogitsTest, MatchTheStandardLibraryAtEveryLength) {
  const kernels::DecoderKernels& set = GetParam().set.decoder;
  for (size_t count = 1; count < 70; ++count) {
    std::vector<float> logits = RandomRows(kernels::FloatType::kFp32, 1, count, random_);
    logits[count / 2] -= 500;
    const GuardedBuffer guarded(logits);
    const auto* data = reinterpret_cast<const float*>(guarded.data());
    const float greatest = std::ranges::max(logits), floor = count % 2 == 0 ? logits[0] : -1000;
    ASSERT_EQ(set.max_logit(data, count), greatest);
    double wanted = 0;
    for (const float logit : logits)
      wanted += logit >= floor ? std::exp(static_cast<float>((logit - greatest) / 0.7)) : 0;
    ASSERT_NEAR(set.sum_exp(data, count, greatest, 1 / 0.7, floor), wanted, 5e-7 * wanted) << count;
    logits.back() = -INFINITY;
    ASSERT_TRUE(std::isnan(set.max_logit(logits.data(), count)));
  }
}

}  // namespace
}  // namespace tare::testing
