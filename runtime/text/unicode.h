#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "backend/base/status.h"

namespace tare::text {

// Fails with the offset of the first byte that is no part of a character.
Status CheckUtf8(std::string_view text);

struct Character {
  uint32_t code_point;
  size_t size;  // in bytes
};

// These require valid UTF-8.
Character FirstCharacter(std::string_view text);
size_t LeadingSpaceBytes(std::string_view text);
size_t TrailingSpaceBytes(std::string_view text);
Result<std::string> ToNfc(std::string_view text);

// Turns bytes that arrive in pieces into whole characters. Bytes that form none become U+FFFD.
class CharacterStream {
 public:
  std::string Add(std::string_view bytes);
  // For a character that never got its end.
  std::string Finish();
  bool has_replaced() const { return has_replaced_; }

 private:
  std::string begun_;
  bool has_replaced_ = false;
};

}  // namespace tare::text
