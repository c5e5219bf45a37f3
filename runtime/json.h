#pragma once

// nlohmann's JSON library reports by throwing. These turn that into a Status.

#include <nlohmann/json.hpp>
#include <string_view>

#include "backend/base/status.h"

namespace tare {

// If `work` throws a JSON error, fails with `code` and the message "COMPLAINT: what the library said".
template <typename Work>
auto CatchJsonError(Code code, std::string_view complaint, const Work& work) -> decltype(work()) {
  constexpr size_t kMaxDetailBytes = 200;  // the library quotes the last token, which may be the whole file
  try {
    return work();
  } catch (const nlohmann::json::exception& error) {
    const std::string_view what = error.what();  // "[json.exception.parse_error.101] parse error at..."
    return Status(code, Concat(complaint, ":", what.substr(what.find(']') + 1, kMaxDetailBytes)));
  }
}

// `filter` is the parser's callback, and may be null.
template <typename Json>
Result<Json> ParseJson(std::string_view text, const typename Json::parser_callback_t& filter, Code code,
                       std::string_view complaint) {
  return CatchJsonError(code, complaint, [&] { return Result<Json>(Json::parse(text, filter)); });
}

}  // namespace tare
