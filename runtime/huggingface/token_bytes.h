#pragma once

// The ways in which checkpoints write a token's bytes.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tare::hf {

// Undoes GPT-2's byte-level encoding. None if the token has other characters, and so is no result of merging bytes.
std::optional<std::string> DecodeVisibleBytes(std::string_view token);

// SentencePiece's byte fallback, in which "<0x0A>" is a byte.
std::optional<uint8_t> FallbackByte(std::string_view token);
std::string WithPlainSpaces(std::string token);
// None unless the token is one character.
std::optional<uint32_t> OnlyCodePoint(std::string_view token);

}  // namespace tare::hf
