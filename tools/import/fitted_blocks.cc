#include "tools/import/fitted_blocks.h"

#include <cmath>

#include "backend/base/float16.h"
#include "kernels/vector.h"
#include "tools/import/blocks.h"

namespace tare::tools {
namespace {

using kernels::WeightFormat;
using FitLanes = kernels::Lanes<4>;
using FitFloats = FitLanes::Floats;

float Total(FitFloats x) {
  return kernels::Fold(x, [](auto a, auto b) { return a + b; });
}

// weight = scale * level + offset
struct Line {
  float scale = 0, offset = 0;
};

// The weights that share a scale.
template <WeightFormat kFormat>
class FittedPart {
  static constexpr kernels::FormatTraits kTraits = TraitsOf(kFormat);
  static constexpr int kCodes = 1 << kTraits.bits;
  static constexpr auto kLowest = static_cast<float>(kTraits.Level(0));
  static constexpr auto kHighest = static_cast<float>(kTraits.Level(kCodes - 1));

 public:
  static constexpr size_t kValues = kTraits.has_factors() ? kTraits.factor_depth : kernels::kBlockDepth;

  explicit FittedPart(const float* values) { std::memcpy(values_, values, sizeof(values_)); }

  // The line that just reaches the extremes is seldom the best: a steeper or flatter one may happen to fit. Each
  // candidate rounds the weights to levels, and is judged by the least-squares line through those.
  Line BestLine() const {
    FitFloats lows = values_[0], highs = values_[0];
    for (const FitFloats x : values_) {
      lows = kernels::Min(x, lows);
      highs = kernels::Max(x, highs);
    }
    const float low = kernels::Fold(lows, [](auto a, auto b) { return kernels::Min(a, b); });
    const float high = kernels::Fold(highs, [](auto a, auto b) { return kernels::Max(a, b); });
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
      for (const float spare : {-1.0F, -0.7F, -0.4F, -0.2F, 0.0F, 0.2F, 0.4F, 0.7F}) consider({greatest / (kLowest - spare * step)});
      for (const float spare : {0.0F, 0.4F}) consider({greatest / (kHighest + spare * step)});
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
    if constexpr (kTraits.levels != nullptr) {
      FitFloats levels = FitLanes::Splat(kLowest);
#pragma GCC unroll 16
      for (int code = 1; code < kCodes; ++code) {
        const auto below = static_cast<float>(kTraits.Level(code - 1)), level = static_cast<float>(kTraits.Level(code));
        levels += steps > (below + level) / 2 ? FitLanes::Splat(level - below) : FitFloats{};
      }
      return levels;
    }
    return FitLanes::Clamp(steps, FitLanes::Splat(kLowest), FitLanes::Splat(kHighest)) + kernels::kRounder - kernels::kRounder;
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
    FitFloats sums = {}, level_sums = {}, products = {}, squares = {};
    for (const FitFloats x : values_) {
      const FitFloats levels = Levels((x - line.offset) * inverse);
      sums += x;
      level_sums += levels;
      products += levels * x;
      squares += levels * levels;
    }
    // With an offset, the same about the means.
    const float mean = kTraits.has_offsets ? Total(sums) / kValues : 0, level_sum = kTraits.has_offsets ? Total(level_sums) : 0;
    const float covariance = Total(products) - mean * level_sum, variance = Total(squares) - level_sum * level_sum / kValues;
    const float scale = variance > 0 ? covariance / variance : 0;
    return {{scale, mean - scale * level_sum / kValues}, scale * covariance + mean * mean * kValues};
  }

  FitFloats values_[kValues / FitLanes::kLanes];
};

// Stores some numbers as multiples of one fp16 unit, and rounds them to those. One number is its own unit.
void ShareUnit(std::span<Line> lines, float Line::*number, uint16_t& unit, Record::Factors& factors) {
  constexpr float kLargestFactor = 127;
  float largest = 0;
  for (const Line& line : lines) largest = std::max(largest, std::abs(line.*number));
  unit = lines.size() == 1 ? RoundToFp16(lines[0].*number) : RoundUpToFp16(largest / kLargestFactor);
  const float step = Fp16ToFloat(unit);
  for (size_t i = 0; i < lines.size(); ++i) {
    factors[i] = static_cast<int8_t>(lines.size() == 1 ? 1 : step == 0 ? 0 : std::lround(lines[i].*number / step));
    lines[i].*number = step * static_cast<float>(factors[i]);
  }
}

template <WeightFormat kFormat>
Distortion FitGroups(std::span<const float> values, std::byte* codes, std::byte* records) {
  using Writer = GroupWriter<kFormat>;
  using Part = FittedPart<kFormat>;
  Distortion distortion;
  for (; !values.empty(); values = values.subspan(Writer::kValues)) {
    std::array<Line, Writer::kValues / Part::kValues> lines;
    for (size_t i = 0; i < lines.size(); ++i) lines[i] = Part(&values[i * Part::kValues]).BestLine();
    Record record;
    ShareUnit(lines, &Line::scale, record.scale, record.factors);
    ShareUnit(lines, &Line::offset, record.offset_scale, record.offset_factors);
    typename Writer::Codes group;
    for (size_t i = 0; i < lines.size(); ++i)
      distortion += Part(&values[i * Part::kValues]).Write(lines[i], &group[i * Part::kValues]);
    Writer::Write(record, group, codes, records);
  }
  return distortion;
}

}  // namespace

Result<Distortion> FitBlocks(WeightFormat format, std::span<const float> values, std::byte* codes, std::byte* records) {
  using enum WeightFormat;
  constexpr std::pair<WeightFormat, decltype(&FitGroups<kQn4>)> kFitters[] = {
      {kQh4, FitGroups<kQh4>}, {kQm4, FitGroups<kQm4>},  // TRIAL
      {kQn4, FitGroups<kQn4>}, {kQh5, FitGroups<kQh5>}, {kQm5, FitGroups<kQm5>},
      {kQk4, FitGroups<kQk4>}, {kQk5, FitGroups<kQk5>}, {kQk6, FitGroups<kQk6>}};
  for (const auto& [known, fit] : kFitters) {
    if (known == format) return fit(values, codes, records);
  }
  return Unsupported("Tare does not quantize to ", TraitsOf(format).name);
}

}  // namespace tare::tools
