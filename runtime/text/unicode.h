#pragma once

#include <string>
#include <string_view>

#include "backend/base/status.h"

namespace tare::text {

// Fails with the offset of the first byte that is no part of a character.
Status CheckUtf8(std::string_view text);

// Requires valid UTF-8.
Result<std::string> ToNfc(std::string_view text);

// Turns bytes that arrive in pieces into whole characters. Bytes that form none become U+FFFD.
class CharacterStream {
 public:
  std::string Add(std::string_view bytes);
  // For a character that never got its end.
  std::string Finish();

 private:
  std::string begun_;
};

}  // namespace tare::text
