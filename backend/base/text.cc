#include "backend/base/text.h"

#include <array>
#include <cstdio>

namespace tare {

std::string FloatToString(double number) {
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%g", number);
  return text.data();
}

}  // namespace tare
