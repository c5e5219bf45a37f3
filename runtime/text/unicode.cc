#include "runtime/text/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <utility>

namespace tare::text {
namespace {

constexpr std::string_view kReplacement = "\xEF\xBF\xBD";

const utf8proc_uint8_t* Unsigned(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

// Of the character that `text` starts with; negative if there is none.
utf8proc_ssize_t CharacterSize(std::string_view text) {
  utf8proc_int32_t code_point = 0;
  return utf8proc_iterate(Unsigned(text), static_cast<utf8proc_ssize_t>(text.size()), &code_point);
}

// Whether some ending makes `start` one character. A second byte's range includes 0x80 or 0xBF, and later ones both.
bool CanBecomeCharacter(const std::string& start) {
  const auto size = static_cast<utf8proc_ssize_t>(start.size());
  return CharacterSize(start + "\x80\x80\x80") >= size || CharacterSize(start + "\xBF\xBF\xBF") >= size;
}

}  // namespace

Status CheckUtf8(std::string_view text) {
  for (size_t at = 0; at < text.size();) {
    const utf8proc_ssize_t size = CharacterSize(text.substr(at));
    if (size < 0) return BadArgument("the text is not UTF-8 at byte ", at);
    at += size;
  }
  return {};
}

Result<std::string> ToNfc(std::string_view text) {
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) return std::string(text);
  utf8proc_uint8_t* composed = nullptr;
  const utf8proc_ssize_t size = utf8proc_map(Unsigned(text), static_cast<utf8proc_ssize_t>(text.size()), &composed,
                                             static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE));
  const std::unique_ptr<void, decltype(&std::free)> owner(composed, std::free);
  if (size < 0) return OutOfMemory();
  return std::string(reinterpret_cast<const char*>(composed), size);
}

std::string CharacterStream::Add(std::string_view bytes) {
  std::string whole;
  for (const char byte : bytes) {
    if (!CanBecomeCharacter(begun_ + byte)) whole += Finish();
    begun_ += byte;
    if (CharacterSize(begun_) > 0) {
      whole += std::exchange(begun_, {});
    } else if (!CanBecomeCharacter(begun_)) {
      whole += Finish();
    }
  }
  return whole;
}

std::string CharacterStream::Finish() { return std::string(std::exchange(begun_, {}).empty() ? "" : kReplacement); }

}  // namespace tare::text
