#pragma once

#include <string>
#include <string_view>
#include <type_traits>

namespace tare {

std::string FloatToString(double number);

template <typename Part>
void AppendTo(std::string& text, const Part& part) {
  if constexpr (std::is_convertible_v<Part, std::string_view>) {
    text += part;
  } else if constexpr (std::is_floating_point_v<Part>) {
    text += FloatToString(part);
  } else if constexpr (std::is_integral_v<Part>) {
    text += std::to_string(part);
  } else {
    text += ToString(part);
  }
}

// Joins strings, numbers and anything that has a ToString.
template <typename... Parts>
std::string Concat(const Parts&... parts) {
  std::string text;
  (AppendTo(text, parts), ...);
  return text;
}

template <typename Range>
std::string Join(const Range& parts, std::string_view separator = ", ") {
  std::string text;
  std::string_view before;
  for (const auto& part : parts) {
    text += before;
    AppendTo(text, part);
    before = separator;
  }
  return text;
}

}  // namespace tare
