#include "backend/engines/native/paged_attention.h"

#include <cmath>
#include <cstring>
#include <deque>

#include "tests/kernels/guarded_buffer.h"
#include "tests/kernels/kernel_test.h"

namespace tare::testing {
namespace {

using kernels::FloatType;
using kernels::kPageTokens;
using kernels::kSegmentTokens;

class PagedAttentionTest : public KernelTest {
 protected:
  // Slots past the last token hold NaN, as may what a longer context left behind.
  void Fill(size_t context, size_t kv_heads, size_t token_rows, size_t size) {
    sizes_ = {context, kv_heads * token_rows, kv_heads, size};
    keys_ = RandomRows(FloatType::kFp16, context * kv_heads, size, random_);
    values_ = RandomRows(FloatType::kFp16, context * kv_heads, size, random_);
    queries_ = RandomRows(FloatType::kFp32, context * sizes_.query_heads, size, random_);
    blocks_.clear();
    for (size_t token = 0; token < context; token += kPageTokens)
      blocks_.push_back(buffers_.emplace_back(kv_heads * kernels::PageBytes(size), /*fill=*/0xFF).data());
    for (size_t i = 0; i < context * kv_heads; ++i) Store(i / kv_heads, i % kv_heads);
  }

  void Store(size_t token, size_t head) {
    const size_t size = sizes_.head_size, at = (token * sizes_.kv_heads + head) * size;
    GetParam().set.decoder.store_token(&keys_[at], &values_[at], size, token % kPageTokens,
                                       blocks_[token / kPageTokens] + head * kernels::PageBytes(size));
  }

  size_t token_floats() const { return sizes_.query_heads * sizes_.head_size; }

  std::vector<float> Attend(size_t start, size_t tokens, pthreadpool_t threads) const {
    PagedAttention attention(GetParam().set.decoder,
                             {tokens, sizes_.query_heads, sizes_.kv_heads, sizes_.head_size, sizes_.window}, threads);
    const auto first = queries_.begin() + start * token_floats();
    const GuardedBuffer queries(std::vector(first, first + tokens * token_floats()));
    const GuardedBuffer scratch(attention.scratch_bytes(), /*fill=*/0xFF),
        output(tokens * token_floats() * sizeof(float));
    attention.Reserve(start + tokens);
    attention.Run(reinterpret_cast<const float*>(queries.data()), blocks_.data(), start, scratch.data(),
                  reinterpret_cast<float*>(output.data()));
    return Decode(FloatType::kFp32, output.Copy());
  }

  std::vector<double> Reference(size_t token, size_t query_head) const {
    const size_t size = sizes_.head_size, head = query_head * sizes_.kv_heads / sizes_.query_heads;
    const float* query = &queries_[token * token_floats() + query_head * size];
    std::vector<double> output(size);
    double total = 0;
    for (size_t key = sizes_.window != 0 && token >= sizes_.window ? token + 1 - sizes_.window : 0; key <= token;
         ++key) {
      const size_t at = (key * sizes_.kv_heads + head) * size;
      double score = 0;
      for (size_t i = 0; i < size; ++i) score += double{query[i]} * keys_[at + i];
      const double weight = std::exp(score / std::sqrt(size));
      total += weight;
      for (size_t i = 0; i < size; ++i) output[i] += weight * values_[at + i];
    }
    for (double& value : output) value /= total;
    return output;
  }

  PagedAttention::Sizes sizes_;
  std::vector<float> keys_, values_, queries_;
  std::vector<std::byte*> blocks_;

 private:
  std::deque<GuardedBuffer> buffers_;
};

INSTANTIATE_TEST_SUITE_P(All, PagedAttentionTest, ::testing::ValuesIn(AllSets()), ::testing::PrintToStringParamName());

TEST_P(PagedAttentionTest, MatchesTheReference) {
  for (const auto& [start, tokens, kv_heads, token_rows, size] :
       std::initializer_list<std::array<size_t, 5>>{{0, 1, 1, 1, 8},
                                                    {30, 1, 2, 2, 16},
                                                    {31, 1, 1, 3, 64},
                                                    {32, 1, 1, 7, 80},
                                                    {0, 70, 1, 2, 128},
                                                    {199, 2, 1, 1, 40},
                                                    {kSegmentTokens - 1, 1, 1, 4, 24},
                                                    {kSegmentTokens, 1, 3, 1, 72},
                                                    {kSegmentTokens - 9, 20, 1, 5, 16},
                                                    {2 * kSegmentTokens + 40, 1, 2, 3, 32},
                                                    {3, 2, 1, 100, 8},
                                                    {33, 9, 1, 1, kernels::kMaxHeadSize}}) {
    Fill(start + tokens, kv_heads, token_rows, size);
    const std::vector<float> output = Attend(start, tokens, pool());
    for (size_t row = 0; row < tokens * sizes_.query_heads; ++row) {
      const std::vector<double> expected = Reference(start + row / sizes_.query_heads, row % sizes_.query_heads);
      for (size_t i = 0; i < size; ++i)
        ASSERT_NEAR(output[row * size + i], expected[i], 1e-4) << start << "+" << tokens;
    }
  }
}

TEST_P(PagedAttentionTest, BitsDependOnNeitherThreadsNorOtherTokens) {
  for (const auto& [token_rows, size] : {std::pair(1, 24), {3, 64}, {8, 16}}) {
    const size_t start = 2 * kSegmentTokens - 7, tokens = 14;
    Fill(start + tokens, 1, token_rows, size);
    std::vector<float> one_by_one;
    for (size_t token = start; token < start + tokens; ++token)
      std::ranges::copy(Attend(token, 1, token % 2 == 0 ? pool() : nullptr), std::back_inserter(one_by_one));
    EXPECT_EQ(Attend(start, tokens, nullptr), one_by_one);
    EXPECT_EQ(Attend(start, tokens, pool()), one_by_one);
  }
}

TEST_P(PagedAttentionTest, AWindowHidesOlderKeysAndNeverReadsSegmentsBeforeIt) {
  constexpr size_t kContext = 2 * kSegmentTokens + 90, kStart = kContext - 130;
  for (const size_t window : {1, 33, 64, 200, 300}) {
    Fill(kContext, 2, 2, 16);
    sizes_.window = window;
    std::fill_n(blocks_.begin(), (kStart + 1 - window) / kSegmentTokens * kSegmentTokens / kPageTokens, nullptr);
    const std::vector<float> whole = Attend(kStart, kContext - kStart, nullptr);
    for (size_t token = kStart; token < kContext; token += 7) {
      const auto row = whole.begin() + (token - kStart) * token_floats();
      ASSERT_EQ(Attend(token, 1, nullptr), std::vector(row, row + token_floats())) << window << " at " << token;
      const std::vector<double> wanted = Reference(token, 3);
      for (size_t i = 0; i < 16; ++i) ASSERT_NEAR(row[3 * 16 + i], wanted[i], 1e-4) << window << " at " << token;
    }
  }
}

TEST_P(PagedAttentionTest, AWildTokenLeavesEarlierOnesAlone) {
  Fill(9, 1, 1, 16);
  const std::vector<float> tame = Attend(0, 8, nullptr);
  keys_.back() = values_.back() = INFINITY;
  Store(8, 0);
  const std::vector<float> wild = Attend(0, 9, nullptr);
  EXPECT_EQ(std::vector(wild.begin(), wild.begin() + tame.size()), tame);
}

}  // namespace
}  // namespace tare::testing
