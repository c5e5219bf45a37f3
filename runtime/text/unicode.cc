#include "runtime/text/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <utility>
#include <vector>

namespace tare::text {
namespace {

constexpr std::string_view kReplacement = "\xEF\xBF\xBD";

const utf8proc_uint8_t* Unsigned(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

// The bytes in the character that `text` starts with; negative if there is none.
utf8proc_ssize_t CharacterSize(std::string_view text) {
  utf8proc_int32_t code_point = 0;
  return utf8proc_iterate(Unsigned(text), static_cast<utf8proc_ssize_t>(text.size()), &code_point);
}

// Whether some ending makes `start` one character. A second byte's range includes 0x80 or 0xBF, and later ones both.
bool CanBecomeCharacter(const std::string& start) {
  const auto size = static_cast<utf8proc_ssize_t>(start.size());
  return CharacterSize(start + "\x80\x80\x80") >= size || CharacterSize(start + "\xBF\xBF\xBF") >= size;
}

constexpr auto kNfcOptions = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE);

int CombiningClass(utf8proc_int32_t code_point) { return utf8proc_get_property(code_point)->combining_class; }

// utf8proc_decompose puts marks in order by swapping neighbours, which takes quadratic time in a long run of them.
Result<std::vector<utf8proc_int32_t>> ToNfd(std::string_view text) {
  constexpr utf8proc_ssize_t kLongestDecomposition = 4;
  std::vector<utf8proc_int32_t> points;
  while (!text.empty()) {
    utf8proc_int32_t point = 0, parts[kLongestDecomposition];
    const utf8proc_ssize_t size = utf8proc_iterate(Unsigned(text), static_cast<utf8proc_ssize_t>(text.size()), &point);
    if (size < 0) return BadArgument("the text is not UTF-8");
    const utf8proc_ssize_t count = utf8proc_decompose_char(point, parts, kLongestDecomposition, kNfcOptions, nullptr);
    if (count < 0 || count > kLongestDecomposition) return Unsupported("cannot normalize code point ", point);
    points.insert(points.end(), parts, parts + count);
    text.remove_prefix(size);
  }
  const auto is_starter = [](utf8proc_int32_t point) { return CombiningClass(point) == 0; };
  for (auto run = points.begin(); run != points.end();) {
    run = std::find_if_not(run, points.end(), is_starter);
    const auto run_end = std::find_if(run, points.end(), is_starter);
    if (run_end - run > 1) std::ranges::stable_sort(run, run_end, {}, CombiningClass);
    run = run_end;
  }
  return points;
}

// Unicode's White_Space.
bool IsWhiteSpace(uint32_t code_point) {
  const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(code_point));
  return (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP) ||
         (code_point >= '\t' && code_point <= '\r') || code_point == 0x85;
}

}  // namespace

Character FirstCharacter(std::string_view text) {
  utf8proc_int32_t code_point = 0;
  const utf8proc_ssize_t size =
      utf8proc_iterate(Unsigned(text), static_cast<utf8proc_ssize_t>(text.size()), &code_point);
  return {static_cast<uint32_t>(code_point), static_cast<size_t>(std::max<utf8proc_ssize_t>(size, 1))};
}

size_t LeadingSpaceBytes(std::string_view text) {
  size_t at = 0;
  while (at < text.size() && IsWhiteSpace(FirstCharacter(text.substr(at)).code_point))
    at += FirstCharacter(text.substr(at)).size;
  return at;
}

size_t TrailingSpaceBytes(std::string_view text) {
  size_t end = 0;  // of the last character that is no space
  for (size_t at = 0; at < text.size();) {
    const auto [code_point, size] = FirstCharacter(text.substr(at));
    at += size;
    if (!IsWhiteSpace(code_point)) end = at;
  }
  return text.size() - end;
}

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
  TARE_ASSIGN(std::vector<utf8proc_int32_t> points, ToNfd(text));
  points.push_back(0);  // room for the closing zero of the UTF-8 that is written over them
  const utf8proc_ssize_t size = utf8proc_reencode(points.data(), std::ssize(points) - 1, kNfcOptions);
  if (size < 0) return Unsupported("cannot normalize the text: ", utf8proc_errmsg(size));
  return std::string(reinterpret_cast<const char*>(points.data()), size);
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

std::string CharacterStream::Finish() {
  has_replaced_ = has_replaced_ || !begun_.empty();
  return std::string(std::exchange(begun_, {}).empty() ? "" : kReplacement);
}

}  // namespace tare::text
