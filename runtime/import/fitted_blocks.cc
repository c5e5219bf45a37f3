#include "runtime/import/fitted_blocks.h"

#include <cmath>

#include "kernels/float16.h"
#include "kernels/vector.h"
#include "runtime/import/blocks.h"

namespace tare::importer {
namespace {

using kernels::WeightFormat;
using FitLanes = kernels::Lanes<4>;
using FitFloats = FitLanes::Floats;

float Total(FitFloats x) {
  return kernels::ReduceLanes(x, [](auto a, auto b) { return a + b; });
}

// weight = scale * level + offset
struct Line {
  float scale = 0, offset = 0;
};

// The weights that share a scale.
template <WeightFormat kFormat>
class FittedGroup {
  static constexpr kernels::FormatTraits kTraits = TraitsOf(kFormat);
  static constexpr int kCodes = 1 << kTraits.bits;
  static constexpr auto kLowest = static_cast<float>(kTraits.Level(0));
  static constexpr auto kHighest = static_cast<float>(kTraits.Level(kCodes - 1));

 public:
  explicit FittedGroup(const float* values) {
    std::memcpy(values_, values, sizeof(values_));
    FitFloats squares = {};
    for (const FitFloats x : values_) squares += x * x;
    // Large weights matter more than their share of the error says.
    constexpr float kLeastImportance = 0.2F;
    const float inverse = Inverse(Total(squares) / kImportGroupSize);
    for (size_t i = 0; i < std::size(values_); ++i)
      importance_[i] = values_[i] * values_[i] * inverse + kLeastImportance;
  }

  // The line that just reaches the extremes is seldom the best: a steeper or flatter one may happen to fit. Each
  // candidate rounds the weights to levels, and is judged by the weighted least-squares line through those.
  Line BestLine() const {
    FitFloats lows = values_[0], highs = values_[0];
    for (const FitFloats x : values_) {
      lows = kernels::Min(x, lows);
      highs = kernels::Max(x, highs);
    }
    const float low = kernels::ReduceLanes(lows, [](auto a, auto b) { return kernels::Min(a, b); });
    const float high = kernels::ReduceLanes(highs, [](auto a, auto b) { return kernels::Max(a, b); });
    Fit best;
    const auto consider = [&](Line line) {
      if (const Fit fit = Refit(line); fit.explained > best.explained) best = fit;
    };
    if constexpr (kTraits.has_offsets) {
      for (const float spare : {-0.6F, -0.3F, 0.0F, 0.3F, 0.6F, 0.9F}) {
        const float scale = (high - low) / (kHighest + spare);
        consider({scale, low});
        if (spare != 0) consider({scale, high - scale * kHighest});
      }
      consider(best.line);
    } else {
      // The greatest weight takes the level at the longer end, or else at the other.
      const float greatest = -low > high ? low : high, step = static_cast<float>(kTraits.Level(1)) - kLowest;
      for (const float spare : {-1.0F, -0.7F, -0.4F, -0.2F, 0.0F, 0.2F, 0.4F, 0.7F})
        consider({greatest / (kLowest - spare * step)});
      for (const float spare : {-0.4F, 0.0F, 0.4F}) consider({greatest / (kHighest + spare * step)});
      consider(best.line);
    }
    return best.line;
  }

  Distortion Write(Line line, uint8_t* codes) const {
    FitFloats signal = {}, noise = {};
    const float inverse = Inverse(line.scale);
    for (const FitFloats x : values_) {
      const FitFloats levels = Levels((x - line.offset) * inverse), error = x - (levels * line.scale + line.offset);
      signal += x * x;
      noise += error * error;
      for (size_t i = 0; i < FitLanes::kLanes; ++i) *codes++ = CodeOf(static_cast<int>(levels[i]));
    }
    return {Total(signal), Total(noise)};
  }

 private:
  struct Fit {
    Line line;
    float explained = 0;  // of the weights' sum of squares
  };

  static float Inverse(float scale) { return std::abs(scale) > 1e-30F ? 1 / scale : 0; }

  static FitFloats Levels(FitFloats steps) {
    steps = FitLanes::Clamp(steps, FitLanes::Splat(kLowest), FitLanes::Splat(kHighest));
    if constexpr (kTraits.levels == nullptr) {
      return steps + kernels::kRounder - kernels::kRounder;
    } else {
      // The nearest level changes only at whole and half steps.
      static constexpr auto kByHalfStep = [] {
        std::array<float, 512> nearest{};
        for (int half = 0, code = 0; half < 512; ++half) {
          const int lowest = kTraits.Level(0);
          if (code + 1 < kCodes && half + 2 * lowest >= kTraits.Level(code) + kTraits.Level(code + 1)) ++code;
          nearest[half] = static_cast<float>(kTraits.Level(code));
        }
        return nearest;
      }();
      const auto at = __builtin_convertvector((steps - kLowest) * 2, FitLanes::Ints);
      return FitFloats{kByHalfStep[at[0]], kByHalfStep[at[1]], kByHalfStep[at[2]], kByHalfStep[at[3]]};
    }
  }

  static uint8_t CodeOf(int level) {
    static constexpr auto kCodesByLevel = [] {
      std::array<uint8_t, 256> codes{};
      for (int code = 0; code < kCodes; ++code) codes[static_cast<uint8_t>(kTraits.Level(code))] = code;
      return codes;
    }();
    return kCodesByLevel[static_cast<uint8_t>(level)];
  }

  Fit Refit(Line line) const {
    const float inverse = Inverse(line.scale);
    FitFloats totals = {}, sums = {}, level_sums = {}, products = {}, squares = {};
    for (size_t i = 0; i < std::size(values_); ++i) {
      const FitFloats x = values_[i], levels = Levels((x - line.offset) * inverse), weighted = levels * importance_[i];
      totals += importance_[i];
      sums += x * importance_[i];
      level_sums += weighted;
      products += weighted * x;
      squares += weighted * levels;
    }
    // With an offset, the same about the means.
    const float total = Total(totals);
    const float mean = kTraits.has_offsets ? Total(sums) / total : 0,
                level_sum = kTraits.has_offsets ? Total(level_sums) : 0;
    const float covariance = Total(products) - mean * level_sum,
                variance = Total(squares) - level_sum * level_sum / total;
    const float scale = variance > 0 ? covariance / variance : 0;
    return {{scale, mean - scale * level_sum / total}, scale * covariance + mean * mean * total};
  }

  FitFloats values_[kImportGroupSize / FitLanes::kLanes];
  FitFloats importance_[kImportGroupSize / FitLanes::kLanes];
};

template <WeightFormat kFormat>
Distortion FitGroups(std::span<const float> values, std::byte* codes, std::byte* records) {
  Distortion distortion;
  for (size_t at = 0; at < values.size(); at += kImportGroupSize) {
    const FittedGroup<kFormat> group(&values[at]);
    const Line line = group.BestLine();
    const Record record{RoundToFp16(line.scale), RoundToFp16(line.offset)};
    typename GroupWriter<kFormat>::Codes rounded;
    distortion += group.Write({Fp16ToFloat(record.scale), Fp16ToFloat(record.offset_scale)}, rounded.data());
    GroupWriter<kFormat>::Write(record, rounded, codes, records);
  }
  return distortion;
}

}  // namespace

Result<Distortion> FitBlocks(WeightFormat format, std::span<const float> values, std::byte* codes, std::byte* records) {
  using enum WeightFormat;
  if (format == kQn4) return FitGroups<kQn4>(values, codes, records);
  if (format == kQh5) return FitGroups<kQh5>(values, codes, records);
  if (format == kQm5) return FitGroups<kQm5>(values, codes, records);
  return Unsupported("Tare does not quantize to ", TraitsOf(format).name);
}

}  // namespace tare::importer
