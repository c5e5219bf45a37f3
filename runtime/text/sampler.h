#pragma once

// Draws a token from a row of logits, without sorting them.
//
// Top-k and min-p each come down to a floor on the logits. One pass finds the greatest logit of each block, and later
// ones skip the blocks that lie under the floor. Top-p is rejection sampling: a token is drawn, and stands if the
// likelier ones hold less than p. If not, the next draw is from those.

#include <random>
#include <span>
#include <vector>

#include "backend/base/status.h"
#include "runtime/text/bpe.h"
#include "tare/text.h"

namespace tare::text {

// Stands for a token that may not be drawn.
inline constexpr float kBannedLogit = -3e38F;

// A row of logits, which it borrows, seen in blocks.
class LogitRow {
 public:
  // Fails if one is not finite.
  Status Read(std::span<const float> logits);

  float operator[](Token token) const { return logits_[token]; }
  float greatest() const { return greatest_; }
  // The likeliest, best first. Of equal ones, the lower id.
  std::vector<Token> Top(size_t count) const;
  // A token's mass is its unnormalized probability, exp((logit - greatest) / temperature). Returns the total mass of
  // the logits from `floor` up. Draw then picks among those.
  double ComputeMass(double temperature, float floor);
  // `uniform` is from 0 to 1.
  Token Draw(double uniform);
  // Whether the tokens likelier than `token` have less mass than `nucleus`. If not, the next Draw picks among them.
  bool IsInNucleus(double nucleus, Token token);

 private:
  struct Pick {
    Token token;
    double margin;  // the mass between the draw and the nearer edge of the token
  };

  std::span<const float> Block(size_t index) const;
  double BlockMass(size_t index) const;
  float MassOf(float logit) const;
  Pick InverseCdf(double uniform) const;

  std::span<const float> logits_;
  std::vector<float> block_greatest_;
  float greatest_ = 0;
  // Set by ComputeMass.
  std::vector<double> block_mass_;
  double temperature_ = 1, total_mass_ = 0;
  float floor_ = 0;
};

// In the order of transformers: repetition penalty, temperature, top-k, top-p, min-p.
class Sampler {
 public:
  static Status Check(const tare_generate_options& options);
  // `options` have passed Check, and outlive this.
  Sampler(const tare_generate_options& options, uint64_t seed) : options_(options), random_(seed) {}

  bool penalizes() const { return options_.repeat_penalty != 0 && options_.repeat_penalty != 1; }
  // Makes the tokens of `sequence` less likely.
  void Penalize(std::span<const Token> sequence, std::span<float> logits);
  Token Draw(LogitRow& row);

 private:
  const tare_generate_options& options_;
  std::mt19937_64 random_;
  std::vector<float> unpenalized_;
};

}  // namespace tare::text
