#pragma once

// Doubles to and from text, in any locale. <charconv> would do, but libc++ reads doubles only from version 20 on
// (iOS 26, NDK r29), and on iOS writes them only from 16.3.

#include <string>
#include <system_error>

namespace tare::jinja {

// As Python's repr() writes it: with the fewest digits that read back as the number.
std::string FloatText(double number);

// As std::from_chars, but anything after the number makes it an invalid argument.
std::errc ParseFloat(const std::string& text, double& number);

}  // namespace tare::jinja
