#include "runtime/text/sampler.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>
#include <utility>

#include "backend/engines/native/engine.h"

namespace tare::text {
namespace {

constexpr size_t kBlockLogits = 256;
// Above kBannedLogit, so that banned tokens are never drawn.
constexpr float kLowestFloor = -1e38F;
// Keeps a penalized logit finite, and above that floor.
constexpr double kMaxPenalizedLogit = 1e37;

const kernels::DecoderKernels& HostKernels() { return NativeEngine::ForHost().kernels().decoder; }

}  // namespace

std::span<const float> LogitRow::Block(size_t index) const {
  return logits_.subspan(index * kBlockLogits, std::min(kBlockLogits, logits_.size() - index * kBlockLogits));
}

Status LogitRow::Read(std::span<const float> logits) {
  logits_ = logits;
  block_greatest_.resize(kernels::DivideRoundingUp(logits.size(), kBlockLogits));
  const auto max_logit = HostKernels().max_logit;
  for (size_t i = 0; i < block_greatest_.size(); ++i) {
    block_greatest_[i] = max_logit(Block(i).data(), Block(i).size());
    if (std::isnan(block_greatest_[i]))
      return Unsupported("the model's activations overflowed, and its logits are not finite");
  }
  greatest_ = std::ranges::max(block_greatest_);
  return {};
}

std::vector<Token> LogitRow::Top(size_t count) const {
  count = std::min(count, logits_.size());
  if (count == 0) return {};
  // At least `count` logits reach the count-th largest block maximum, so nothing below it can be among the top.
  float floor = -INFINITY;
  if (std::vector<float> blocks = block_greatest_; count <= blocks.size()) {
    std::ranges::nth_element(blocks, blocks.begin() + static_cast<ptrdiff_t>(count - 1), std::greater());
    floor = blocks[count - 1];
  }
  std::vector<Token> top;
  for (size_t i = 0; i < block_greatest_.size(); ++i) {
    if (block_greatest_[i] < floor) continue;
    for (const float& logit : Block(i)) {
      if (logit >= floor) top.push_back(static_cast<Token>(&logit - logits_.data()));
    }
  }
  std::ranges::partial_sort(top, top.begin() + static_cast<ptrdiff_t>(count), {},
                            [&](Token token) { return std::pair(-logits_[token], token); });
  top.resize(count);
  return top;
}

double LogitRow::ComputeMass(double temperature, float floor) {
  temperature_ = temperature;
  constexpr double kExpUnderflow = 104;  // exp(-104) is 0 in fp32
  floor_ = static_cast<float>(std::max<double>({floor, greatest_ - kExpUnderflow * temperature, -FLT_MAX}));
  total_mass_ = 0;
  block_mass_.resize(block_greatest_.size());
  for (size_t i = 0; i < block_mass_.size(); ++i) total_mass_ += block_mass_[i] = BlockMass(i);
  return total_mass_;
}

double LogitRow::BlockMass(size_t index) const {
  if (block_greatest_[index] < floor_) return 0;
  constexpr double kMaxInverse = 1e30;  // keeps it finite in the kernel's fp32
  const double inverse = std::min(1 / temperature_, kMaxInverse);
  return HostKernels().sum_exp(Block(index).data(), Block(index).size(), greatest_, inverse, floor_);
}

bool LogitRow::IsInNucleus(double nucleus, Token token) {
  floor_ = std::nextafter(logits_[token], INFINITY);
  for (size_t i = 0; i < block_mass_.size() && total_mass_ >= nucleus; ++i) {
    const double likelier = BlockMass(i);
    total_mass_ -= std::exchange(block_mass_[i], likelier) - likelier;
  }
  return total_mass_ < nucleus;
}

float LogitRow::MassOf(float logit) const {
  return logit < floor_ ? 0 : std::exp(static_cast<float>((logit - greatest_) / temperature_));
}

// Adds up the tokens' mass in the order of their ids, until it passes `uniform` times the total.
LogitRow::Pick LogitRow::InverseCdf(double uniform) const {
  double left = total_mass_ * uniform;
  for (size_t i = 0; i < block_mass_.size(); left -= block_mass_[i++]) {
    if (left >= block_mass_[i]) continue;
    for (const float& logit : Block(i)) {
      const float mass = MassOf(logit);
      if (left < mass) return {static_cast<Token>(&logit - logits_.data()), std::min(left, mass - left)};
      left -= mass;
    }
    break;
  }
  return {Top(1)[0], 0};  // rounding has left something over
}

// Each kernel set's exp rounds a little differently. If a draw lands so near the edge of a token that this could change
// it, the sums are computed again with std::exp. So a seed picks the same token on every CPU and in every release.
Token LogitRow::Draw(double uniform) {
  constexpr double kScatter = 6e-7, kBias = 4e-9;  // several times what was seen, as shares of a sum
  const double spread = std::sqrt(std::inner_product(block_mass_.begin(), block_mass_.end(), block_mass_.begin(), 0.0));
  if (const Pick quick = InverseCdf(uniform); quick.margin > kScatter * spread + kBias * total_mass_)
    return quick.token;
  total_mass_ = 0;
  for (size_t i = 0; i < block_mass_.size(); total_mass_ += block_mass_[i++]) {
    block_mass_[i] = 0;
    if (block_greatest_[i] < floor_) continue;
    for (const float logit : Block(i)) block_mass_[i] += MassOf(logit);
  }
  return InverseCdf(uniform).token;
}

Status Sampler::Check(const tare_generate_options& options) {
  for (const auto& [name, value] : {std::pair("the temperature", options.temperature),
                                    std::pair("the repetition penalty", options.repeat_penalty)}) {
    if (!std::isfinite(value) || value < 0) return BadArgument(name, " is ", value, ", but must be 0 or more");
  }
  for (const auto& [name, value] : {std::pair("top_p", options.top_p), std::pair("min_p", options.min_p)}) {
    if (std::isnan(value) || value < 0 || value > 1)
      return BadArgument(name, " is ", value, ", but must be from 0 to 1");
  }
  return {};
}

void Sampler::Penalize(std::span<const Token> sequence, std::span<float> logits) {
  const double penalty = options_.repeat_penalty;
  if (!penalizes()) return;
  if (options_.repeat_window != 0) sequence = sequence.last(std::min(sequence.size(), options_.repeat_window));
  // Read first, so that a token pays once however often it came.
  unpenalized_.clear();
  for (const Token token : sequence) unpenalized_.push_back(logits[token]);
  for (size_t i = 0; i < sequence.size(); ++i) {
    const double logit = unpenalized_[i];
    if (std::isinf(logit)) continue;  // LogitRow::Read will report it
    logits[sequence[i]] = static_cast<float>(
        std::clamp<double>(logit < 0 ? logit * penalty : logit / penalty, -kMaxPenalizedLogit, kMaxPenalizedLogit));
  }
}

Token Sampler::Draw(LogitRow& row) {
  const double temperature = options_.temperature;
  if (temperature == 0) return row.Top(1)[0];
  const bool has_top_p = options_.top_p != 0 && options_.top_p != 1;
  const float lowest = std::min(kLowestFloor, row.greatest());
  const float top_k_floor = options_.top_k != 0 ? std::max(row[row.Top(options_.top_k).back()], lowest) : lowest;
  const auto floor =
      static_cast<float>(std::max<double>(top_k_floor, row.greatest() + temperature * std::log(options_.min_p)));
  const double nucleus = has_top_p ? options_.top_p * row.ComputeMass(temperature, top_k_floor) : 0;
  if (!has_top_p || floor != top_k_floor) row.ComputeMass(temperature, floor);
  while (true) {
    // 53 random bits as a double in [0, 1). std::uniform_real_distribution would differ between standard libraries.
    const Token token = row.Draw(static_cast<double>(random_() >> 11) * 0x1p-53);
    if (!has_top_p || row[token] == row.greatest() || row.IsInNucleus(nucleus, token)) return token;
  }
}

}  // namespace tare::text
