#include "runtime/huggingface/token_bytes.h"

#include <array>
#include <bit>
#include <charconv>

#include "runtime/huggingface/vocabulary.h"

namespace tare::hf {
namespace {

// Visible bytes stand for themselves, and the others take the code points from 256 on, in order.
constexpr auto kBytesByCodePoint = [] {
  constexpr int kInvisibleBytes = 68;
  std::array<int, 256 + kInvisibleBytes> bytes{};
  bytes.fill(-1);
  for (int byte = 0, next = 256; byte < 256; ++byte) {
    const bool visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    bytes[visible ? byte : next++] = byte;
  }
  return bytes;
}();

size_t CharacterBytes(char first) { return std::max(1, std::countl_one(static_cast<uint8_t>(first))); }

}  // namespace

std::optional<uint32_t> OnlyCodePoint(std::string_view token) {
  if (token.empty() || token.size() != CharacterBytes(token[0]) || token.size() > 4) return std::nullopt;
  uint32_t code_point = static_cast<uint8_t>(token[0]) & (token.size() == 1 ? 0xFF : 0x7F >> token.size());
  for (const char byte : token.substr(1)) code_point = code_point << 6 | (byte & 0x3F);
  return code_point;
}

std::optional<std::string> DecodeVisibleBytes(std::string_view token) {
  std::string decoded;
  for (size_t at = 0; at < token.size(); at += CharacterBytes(token[at])) {
    const std::optional<uint32_t> code_point = OnlyCodePoint(token.substr(at, CharacterBytes(token[at])));
    if (!code_point || *code_point >= kBytesByCodePoint.size() || kBytesByCodePoint[*code_point] < 0)
      return std::nullopt;
    decoded += static_cast<char>(kBytesByCodePoint[*code_point]);
  }
  return decoded;
}

std::optional<uint8_t> FallbackByte(std::string_view token) {
  if (token.size() != 6 || !token.starts_with("<0x") || !token.ends_with('>')) return std::nullopt;
  uint8_t byte = 0;
  return std::from_chars(&token[3], &token[5], byte, 16).ptr == &token[5] ? std::optional(byte) : std::nullopt;
}

std::string WithPlainSpaces(std::string token) {
  for (size_t at = 0; (at = token.find(kSpaceMark, at)) != std::string::npos;)
    token.replace(at, kSpaceMark.size(), 1, ' ');
  return token;
}

}  // namespace tare::hf
