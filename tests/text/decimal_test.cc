// Against <charconv>, which libstdc++ has for doubles.

#include "runtime/jinja/decimal.h"

#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <random>

namespace tare::test {
namespace {

void ExpectShortestText(double number) {
  const bool is_fixed = number == 0 || (std::abs(number) >= 1e-4 && std::abs(number) < 1e16);
  std::array<char, 32> digits{};
  const auto format = is_fixed ? std::chars_format::fixed : std::chars_format::scientific;
  std::string wanted(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number, format).ptr);
  if (is_fixed && wanted.find('.') == std::string::npos) wanted += ".0";
  EXPECT_EQ(jinja::FloatText(number), wanted);

  double parsed = NAN;
  EXPECT_EQ(jinja::ParseFloat(wanted, parsed), std::errc()) << wanted;
  EXPECT_EQ(std::bit_cast<uint64_t>(parsed), std::bit_cast<uint64_t>(number)) << wanted;
}

TEST(Decimal, WritesTheFewestDigitsThatReadBack) {
  for (const double number : {0.0, -0.0, 0.1, 1e-4, 1e16, 1e23, 9999999999999998.0, HUGE_VAL, -HUGE_VAL}) {
    ExpectShortestText(number);
  }
  for (int exponent = -1074; exponent <= 1023; ++exponent) ExpectShortestText(std::ldexp(1, exponent));
  std::mt19937_64 random(1);
  for (int i = 0; i < 2000; ++i) {
    if (const auto number = std::bit_cast<double>(random()); !std::isnan(number)) ExpectShortestText(number);
    ExpectShortestText(std::ldexp(static_cast<double>(random()), -static_cast<int>(random() % 80)));
  }
  EXPECT_EQ(jinja::FloatText(-NAN), "nan");
}

TEST(Decimal, ReadsOnlyAWholeDecimalNumberInRange) {
  double number = 0;
  for (const char* text : {"", " 1", "1 ", "+1", "0x10", "1,5", "1e", ".", "-"}) {
    EXPECT_EQ(jinja::ParseFloat(text, number), std::errc::invalid_argument) << text;
  }
  EXPECT_EQ(jinja::ParseFloat(std::string("1\0", 2), number), std::errc::invalid_argument);
  for (const char* text : {"1e999", "-1e999", "1e-999"}) {
    EXPECT_EQ(jinja::ParseFloat(text, number), std::errc::result_out_of_range) << text;
  }
  EXPECT_EQ(jinja::ParseFloat("-.5", number), std::errc());
  EXPECT_EQ(number, -0.5);
}

}  // namespace
}  // namespace tare::test
