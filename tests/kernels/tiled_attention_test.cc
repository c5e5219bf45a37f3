#include <gmock/gmock.h>

#include <cfloat>
#include <cmath>
#include <deque>

#include "tests/kernels/guarded_buffer.h"
#include "tests/kernels/kernel_test.h"

namespace tare::testing {
namespace {

using kernels::BandArgs;
using kernels::MatrixView;

class TiledAttentionTest : public KernelTest {
 protected:
  size_t Below(size_t limit) { return random_() % limit; }

  // It ends at a guard page, and lies row by row or column by column.
  MatrixView Matrix(size_t rows, size_t columns, bool by_rows, const auto& element) {
    std::vector<float> numbers(rows * columns);
    const auto row_step = static_cast<ptrdiff_t>(by_rows ? columns : 1),
               column_step = static_cast<ptrdiff_t>(by_rows ? 1 : rows);
    for (size_t i = 0; i < rows * columns; ++i)
      numbers[i / columns * row_step + i % columns * column_step] = element(i / columns, i % columns);
    return {reinterpret_cast<float*>(buffers_.emplace_back(numbers).data()), row_step, column_step};
  }
  float* Space(size_t count) {
    return reinterpret_cast<float*>(buffers_.emplace_back(count * sizeof(float), 0xFF).data());
  }

  std::deque<GuardedBuffer> buffers_;
};

INSTANTIATE_TEST_SUITE_P(All, TiledAttentionTest, ::testing::ValuesIn(AllSets()), ::testing::PrintToStringParamName());

std::vector<double> AttendPlainly(const BandArgs& args, size_t query) {
  std::vector<double> scores(std::min(args.key_count, args.first_query_keys + query)), output(args.width);
  for (size_t key = 0; key < scores.size(); ++key) {
    for (size_t i = 0; i < args.depth; ++i)
      scores[key] += double{args.scale} * *args.queries.At(query, i) * *args.keys.At(key, i);
    for (const auto& [values, replaces] : args.masks) {
      const float number = *values.At(query, key);
      scores[key] = replaces && number != 0 ? number : scores[key] + number;
    }
  }
  const double greatest = std::ranges::max(scores);
  if (std::isinf(greatest)) return std::vector<double>(args.width, args.masked_row);
  double sum = 0;
  for (const double score : scores) sum += std::exp(score - greatest);
  for (size_t key = 0; key < scores.size(); ++key) {
    for (size_t i = 0; i < args.width; ++i)
      output[i] += std::exp(scores[key] - greatest) / sum * *args.values.At(key, i);
  }
  return output;
}

TEST_P(TiledAttentionTest, MatchesAPlainSoftmaxInAnyLayoutUnderAnyMask) {
  const kernels::DecoderKernels& decoder = GetParam().set.decoder;
  const auto noise = [&](size_t, size_t) { return static_cast<float>(Below(2001)) / 1000 - 1; };
  for (int trial = 0; trial < 60; ++trial) {
    buffers_.clear();
    const size_t queries = 1 + Below(trial % 2 == 0 ? 3 : decoder.band_lanes), keys = 1 + Below(3 * kernels::kTileKeys);
    const size_t depth = trial % 4 < 3 ? 16 * (1 + Below(2)) : 1 + Below(20),
                 width = trial % 4 < 3 ? 16 * (1 + Below(5)) : 1 + Below(20);
    std::vector<kernels::Mask> masks;
    for (size_t count = Below(3); count > 0; --count) {
      const size_t first = Below(2) * Below(keys), end = Below(keys + 1), hidden_row = Below(2 * queries);
      const float hidden = std::array{-INFINITY, -INFINITY, -FLT_MAX, -3.0F}[Below(4)];
      const auto element = [&](size_t row, size_t key) {
        return row == hidden_row || key < first || key >= end + row ? hidden : 0;
      };
      masks.push_back({Matrix(queries, keys, Below(4) != 0, element), hidden == -FLT_MAX || Below(2) == 0});
      if (Below(3) == 0) masks.back().values.row_step = 0;
    }
    const BandArgs args = {.queries = Matrix(queries, depth, Below(8) != 0, noise),
                           .keys = Matrix(keys, depth, Below(4) != 0, noise),
                           .values = Matrix(keys, width, Below(8) != 0, noise),
                           .query_count = queries,
                           .key_count = keys,
                           .depth = depth,
                           .width = width,
                           .first_query_keys = Below(2) == 0 ? keys : 1 + Below(keys),
                           .masks = masks,
                           .scale = 0.7F,
                           .masked_row = Below(2) == 0 ? 0 : NAN,
                           .output = Space(queries * width),
                           .output_step = width,
                           .scratch = Space(kernels::BandScratchFloats(depth, width))};
    decoder.attend_band(args);
    for (size_t query = 0; query < queries; ++query) {
      EXPECT_THAT(std::vector<double>(args.output + query * width, args.output + (query + 1) * width),
                  ::testing::Pointwise(::testing::NanSensitiveDoubleNear(1e-5), AttendPlainly(args, query)))
          << "trial " << trial << ", query " << query;
    }
  }
}

}  // namespace
}  // namespace tare::testing
