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
// Banned tokens lie under it.
constexpr float kLowestFloor = -1e38F;

const kernels::DecoderKernels& HostKernels() { return NativeEngine::ForHost().kernels().decoder; }

}  // namespace

std::span<const float> LogitRow::Block(size_t index) const {
  return logits_.subspan(index * kBlockLogits, std::min(kBlockLogits, logits_.size() - index * kBlockLogits));
}

Status LogitRow::Read(std::span<const float> logits) {
  logits_ = logits;
  block_greatest_.resize(kernels::DivideRoundingUp(logits.size(), kBlockLogits));
  const auto greatest_logit = HostKernels().greatest_logit;
  for (size_t i = 0; i < block_greatest_.size(); ++i) {
    block_greatest_[i] = greatest_logit(Block(i).data(), Block(i).size());
    if (std::isnan(block_greatest_[i]))
      return Unsupported("the model's activations overflowed, and its logits are not finite");
  }
  greatest_ = std::ranges::max(block_greatest_);
  return {};
}

std::vector<Token> LogitRow::Top(size_t count) const {
  count = std::min(count, logits_.size());
  if (count == 0) return {};
  // That many blocks each hold a logit from this floor up.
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

double LogitRow::Weigh(double temperature, float floor) {
  temperature_ = temperature;
  // Under this, the odds are 0 in fp32.
  floor_ = static_cast<float>(std::max<double>({floor, greatest_ - 104 * temperature, -FLT_MAX}));
  total_odds_ = 0;
  block_odds_.resize(block_greatest_.size());
  for (size_t i = 0; i < block_odds_.size(); ++i) total_odds_ += block_odds_[i] = WeighBlock(i);
  return total_odds_;
}

double LogitRow::WeighBlock(size_t index) const {
  if (block_greatest_[index] < floor_) return 0;
  const double inverse = std::min(1 / temperature_, 1e30);
  return HostKernels().sum_odds(Block(index).data(), Block(index).size(), greatest_, inverse, floor_);
}

bool LogitRow::IsWithin(double nucleus, Token token) {
  floor_ = std::nextafter(logits_[token], INFINITY);
  for (size_t i = 0; i < block_odds_.size() && total_odds_ >= nucleus; ++i) {
    const double likelier = WeighBlock(i);
    total_odds_ -= std::exchange(block_odds_[i], likelier) - likelier;
  }
  return total_odds_ < nucleus;
}

float LogitRow::OddsOf(float logit) const {
  return logit < floor_ ? 0 : std::exp(static_cast<float>((logit - greatest_) / temperature_));
}

// Walks the tokens in the order of their ids.
LogitRow::Landing LogitRow::Walk(double share) const {
  double left = total_odds_ * share;
  for (size_t i = 0; i < block_odds_.size(); left -= block_odds_[i++]) {
    if (left >= block_odds_[i]) continue;
    for (const float& logit : Block(i)) {
      const float odds = OddsOf(logit);
      if (left < odds) return {static_cast<Token>(&logit - logits_.data()), std::min(left, odds - left)};
      left -= odds;
    }
    break;
  }
  return {Top(1)[0], 0};  // rounding has left something over
}

// The kernel's sums are a little off, each in its own way. Where that could move a draw to another token, they are made
// again with std::exp, so a seed picks the same token on every CPU and in every release.
Token LogitRow::Draw(double share) {
  constexpr double kScatter = 6e-7, kBias = 4e-9;  // several times what was seen, as shares of a sum
  const double spread = std::sqrt(std::inner_product(block_odds_.begin(), block_odds_.end(), block_odds_.begin(), 0.0));
  if (const Landing quick = Walk(share); quick.margin > kScatter * spread + kBias * total_odds_) return quick.token;
  total_odds_ = 0;
  for (size_t i = 0; i < block_odds_.size(); total_odds_ += block_odds_[i++]) {
    block_odds_[i] = 0;
    if (block_greatest_[i] < floor_) continue;
    for (const float logit : Block(i)) block_odds_[i] += OddsOf(logit);
  }
  return Walk(share).token;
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
    if (std::isinf(logit)) continue;  // to be found later
    logits[sequence[i]] =
        static_cast<float>(std::clamp<double>(logit < 0 ? logit * penalty : logit / penalty, -1e37, 1e37));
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
  const double nucleus = has_top_p ? options_.top_p * row.Weigh(temperature, top_k_floor) : 0;
  if (!has_top_p || floor != top_k_floor) row.Weigh(temperature, floor);
  while (true) {
    // Not a standard distribution, whose draws differ between libraries.
    const Token token = row.Draw(static_cast<double>(random_() >> 11) * 0x1p-53);
    if (!has_top_p || row[token] == row.greatest() || row.IsWithin(nucleus, token)) return token;
  }
}

}  // namespace tare::text
