#include "runtime/text/sampler.h"

#include <cmath>
#include <map>
#include <numeric>

#include "runtime/text/stop_strings.h"
#include "tests/support/running.h"

namespace tare::test {
namespace {

using text::Token;

std::vector<float> BellLogits(size_t count, float width, uint32_t seed) {
  Random random(seed);
  std::normal_distribution<float> bell(0, width);
  std::vector<float> logits(count);
  for (float& logit : logits) logit = bell(random);
  return logits;
}

// What release 736299a drew, with a temperature alone.
Token PlainDraw(const std::vector<float>& logits, double temperature, std::mt19937_64& random) {
  const float most = std::ranges::max(logits);
  const auto mass = [&](float logit) { return std::exp(static_cast<float>((logit - most) / temperature)); };
  double total = 0;
  for (const float logit : logits) total += mass(logit);
  double left = total * static_cast<double>(random() >> 11) * 0x1p-53;
  return static_cast<Token>(std::ranges::find_if(logits, [&](float logit) { return (left -= mass(logit)) < 0; }) -
                            logits.begin());
}

// By sorting, as transformers does it.
std::map<Token, double> Probabilities(const std::vector<float>& logits, const tare_generate_options& options) {
  std::vector<Token> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Token token) { return -logits[token]; });
  if (options.top_k != 0) order.resize(std::min(order.size(), options.top_k));
  const auto mass = [&](Token token) { return std::exp((logits[token] - logits[order[0]]) / options.temperature); };
  double total = 0, kept = 0;
  for (const Token token : order) total += mass(token);
  std::map<Token, double> probabilities;
  for (const Token token : order) {
    if ((options.top_p != 0 && kept >= options.top_p * total) || mass(token) < options.min_p) break;
    kept += probabilities[token] = mass(token);
  }
  for (auto& [token, probability] : probabilities) probability /= kept;
  return probabilities;
}

TEST(Sampler, ATemperatureAloneDrawsWhatItAlwaysDid) {
  for (const auto& [count, width] : {std::pair(size_t{1}, 1.0F), {321, 3.0F}, {262'144, 0.5F}, {262'144, 4.0F}}) {
    const std::vector<float> logits = BellLogits(count, width, 1);
    text::LogitRow row;
    ASSERT_TRUE(row.Read(logits).ok());
    for (const double temperature : {1e-300, 0.7, 1.3}) {
      const tare_generate_options options{.temperature = temperature};
      text::Sampler sampler(options, 5);
      std::mt19937_64 random(5);
      for (int i = 0; i < 8; ++i) ASSERT_EQ(sampler.Draw(row), PlainDraw(logits, temperature, random)) << count;
    }
  }
}

TEST(Sampler, DrawsEachTokenAsOftenAsTruncationSays) {
  constexpr int kDraws = 3000;
  const std::vector<float> logits = BellLogits(1500, 3, 2);
  const tare_generate_options cases[] = {
      {.temperature = 2, .top_k = 4},     {.temperature = 1, .top_k = 2000},
      {.temperature = 1.2, .top_p = 0.6}, {.temperature = 9, .top_p = 0.01},
      {.temperature = 1.5, .min_p = 0.2}, {.temperature = 3, .top_k = 20, .top_p = 0.7, .min_p = 0.45}};
  text::LogitRow row;
  ASSERT_TRUE(row.Read(logits).ok());
  for (const tare_generate_options& options : cases) {
    const std::map<Token, double> wanted = Probabilities(logits, options);
    text::Sampler sampler(options, 3);
    std::map<Token, int> counts;
    for (int i = 0; i < kDraws; ++i) ++counts[sampler.Draw(row)];
    for (const auto& [token, count] : counts) ASSERT_TRUE(wanted.contains(token)) << &options - cases;
    for (const auto& [token, probability] : wanted)
      EXPECT_NEAR(counts[token], kDraws * probability, 5 * std::sqrt(kDraws * probability) + 3) << &options - cases;
  }
}

TEST(LogitRow, RanksTiesByIdAndRefusesWhatIsNotFinite) {
  std::vector<float> logits(700, -1);
  logits[699] = logits[300] = 2;
  text::LogitRow row;
  ASSERT_TRUE(row.Read(logits).ok());
  EXPECT_EQ(row.Top(3), (std::vector<Token>{300, 699, 0}));
  for (const size_t at : {0, 257, 699}) {
    for (const float wild : {NAN, INFINITY, -INFINITY}) {
      std::vector<float> broken = logits;
      broken[at] = wild;
      EXPECT_FAILS(row.Read(broken), "not finite");
    }
  }
}

TEST(StopStrings, PassAllBeforeTheFirstAndHoldBackNoMoreThanNeeded) {
  Random random(4);
  const auto letters = [&](size_t least, size_t most) {
    std::string text(Between(random, least, most), 'a');
    for (char& letter : text) letter += static_cast<char>(Between(random, 0, 2));
    return text;
  };
  for (int round = 0; round < 500; ++round) {
    const std::string first = letters(2, 5), second = letters(2, 5);
    text::StopStrings stops({first, second});
    std::string given, passed;
    for (int i = 0; i < 9 && !stops.has_stopped(); ++i) {
      const std::string piece = letters(0, 3);
      given += piece;
      passed += stops.Add(piece);
      const std::string held = given.substr(passed.size());
      ASSERT_TRUE(stops.has_stopped() || first.starts_with(held) || second.starts_with(held));
    }
    ASSERT_EQ(passed + stops.Finish(), given.substr(0, std::min(given.find(first), given.find(second))));
  }
}

}  // namespace
}  // namespace tare::test
