#include "runtime/jinja/decimal.h"

#include <array>
#include <cerrno>
#include <clocale>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#if defined(__APPLE__)
#include <xlocale.h>
#endif

namespace tare::jinja {
namespace {

// While it lives, this thread's decimal point is '.', whatever locale the app has set.
class ScopedCLocale {
 public:
  ScopedCLocale() {
    static const auto kCLocale = newlocale(LC_ALL_MASK, "C", nullptr);
    previous_ = uselocale(kCLocale);
  }
  ScopedCLocale(const ScopedCLocale&) = delete;
  ScopedCLocale& operator=(const ScopedCLocale&) = delete;
  ~ScopedCLocale() { uselocale(previous_); }

 private:
  locale_t previous_;
};

}  // namespace

std::string FloatText(double number) {
  if (std::isnan(number)) return "nan";
  const ScopedCLocale c_locale;
  const double size = std::abs(number);
  const bool is_fixed = size == 0 || (size >= 1e-4 && size < 1e16);
  std::array<char, 32> text{};
  const auto reads_back = [&] { return std::strtod(text.data(), nullptr) == number; };
  for (int decimals = is_fixed ? 1 : 0;; ++decimals) {
    std::snprintf(text.data(), text.size(), is_fixed ? "%.*f" : "%.*e", decimals, number);
    if (reads_back()) return text.data();
    // Doubles lie twice as far apart above a power of two as below, so rounding up may fit where the nearest does not.
    char& last_digit = text[std::strcspn(text.data(), "e") - 1];
    if (last_digit == '9') continue;
    ++last_digit;
    if (reads_back()) return text.data();
  }
}

std::errc ParseFloat(const std::string& text, double& number) {
  // strtod would also take white space, a plus sign and hexadecimal.
  if (text.empty() || text[0] == '+' || text.find_first_of("xX \t\n\v\f\r") != std::string::npos) {
    return std::errc::invalid_argument;
  }
  const ScopedCLocale c_locale;
  char* end = nullptr;
  errno = 0;
  const double parsed = std::strtod(text.c_str(), &end);
  if (end != text.c_str() + text.size()) return std::errc::invalid_argument;
  if (errno == ERANGE && (parsed == 0 || std::isinf(parsed))) return std::errc::result_out_of_range;
  number = parsed;
  return {};
}

}  // namespace tare::jinja
