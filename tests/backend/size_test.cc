// The algebra that passes reason with, against plain numbers.

#include "backend/graph/layout.h"
#include "tests/support/running.h"

namespace tare::test {
namespace {

TEST(Size, EqualPolynomialsAreOneSize) {
  SizeTable table{SizeTable::Ties()};
  const Size x = table.InputAxis({0, 0}, 256), y = table.InputAxis({0, 1}, 8), position = table.NewElement();
  EXPECT_EQ((x + 1) * (x - 1), x * x - 1);
  EXPECT_EQ((x + 1) * y * 64 / (x + 1), y * 64);
  EXPECT_EQ((x - 1) / 2 + 1, (x + 1) / 2);
  EXPECT_EQ(Smaller(x, 512), x);
  EXPECT_NE(Smaller(x, 100), x);
  EXPECT_FALSE(ExactQuotient(x, 2));
  EXPECT_TRUE((position + x).depends_on_data());
  EXPECT_FALSE((position + x - position).depends_on_data());
}

TEST(Size, RandomFormulasKeepTheirValuesAndBounds) {
  for (uint32_t seed = 0; seed < 300; ++seed) {
    Random random(seed);
    SizeTable table{SizeTable::Ties()};
    const Shape input = {Between(random, 1, 9), Between(random, 1, 9)};
    std::vector<std::pair<Size, int64_t>> known = {
        {table.InputAxis({0, 0}, 9), input[0]}, {table.InputAxis({0, 1}, 9), input[1]}, {2, 2}, {-3, -3}, {1, 1}};
    while (known.size() < 20) {
      const auto [a, x] = known[random() % known.size()];
      const auto [b, y] = known[random() % known.size()];
      const int64_t quotient = y == 0 ? 0 : static_cast<int64_t>(std::floor(static_cast<double>(x) / y));
      const std::pair<Size, int64_t> choices[] = {{a + b, x + y},
                                                  {a - b, x - y},
                                                  {a * b, x * y},
                                                  {a / b, quotient},
                                                  {Smaller(a, b), std::min(x, y)},
                                                  {Larger(a, b), std::max(x, y)}};
      const auto& chosen = choices[random() % 6];
      // What x * y / y is when y is 0 is left open.
      if (std::abs(chosen.second) < 10000 && y != 0) known.push_back(chosen);
    }
    std::vector<int64_t> numbers;
    table.Evaluate({&input, 1}, numbers);
    for (const auto& [size, number] : known) {
      EXPECT_EQ(size.In(numbers), number) << seed;
      EXPECT_TRUE(size.least() <= number && number <= size.most()) << seed;
    }
  }
}

TEST(Size, RequirementsTieAxesAndAreChecked) {
  SizeTable table{SizeTable::Ties()};
  const Size batch = table.InputAxis({0, 0}, 2), tokens = table.InputAxis({0, 1}, 48),
             masked = table.InputAxis({1, 1}, 48);
  table.RequireEqual(batch * tokens * 32, tokens * 64, 5);
  table.RequireEqual(masked, tokens, 7);
  std::vector<int64_t> numbers;
  table.Evaluate(std::vector<Shape>{{2, 9}, {2, 8}}, numbers);
  EXPECT_FAILS(table.CheckRequirements(numbers), "node 7", "8", "9");

  SizeTable tied(table.ties());
  EXPECT_EQ(tied.InputAxis({0, 0}, 2), Size(2));
  const Size first = tied.InputAxis({0, 1}, 48);
  EXPECT_EQ(tied.InputAxis({1, 1}, 48), first);
}

std::vector<int64_t> Visited(const Layout& layout) {
  const ConcreteLayout walk = ConcreteLayout::Of(layout, {});
  size_t count = 1;
  for (const ConcreteLayout::Loop& loop : walk.loops) count *= loop.extent;
  std::vector<int64_t> places;
  places.reserve(count);
  for (size_t i = 0; i < count; ++i) places.push_back(walk.Start(i, walk.loops.size()));
  return places;
}

TEST(Layout, AComposedLayoutVisitsWhatBothDoInTurn) {
  size_t composed = 0;
  for (uint32_t seed = 0; seed < 20000; ++seed) {
    Random random(seed);
    const auto any = [&](int most_step) {
      Layout layout{.offset = Between(random, 0, 1) * Between(random, 0, 12)};
      for (size_t i = Between(random, 1, 3); i > 0; --i) {
        layout.strides.push_back({Between(random, 1, 6), static_cast<int>(Between(random, 0, most_step + 1)) - 1});
      }
      return layout;
    };
    const Layout inner = any(30), outer = any(6);
    const std::vector<int64_t> picked = Visited(inner);
    std::vector<int64_t> expected = Visited(outer);
    if (std::ranges::min(expected) < 0 || std::ranges::max(expected) >= std::ssize(picked)) continue;
    for (int64_t& place : expected) place = picked[place];
    const std::optional<Layout> both = Compose(outer, inner);
    if (!both) continue;
    ASSERT_EQ(Visited(*both), expected) << seed;
    ++composed;
  }
  EXPECT_GT(composed, 1000);
}

}  // namespace
}  // namespace tare::test
