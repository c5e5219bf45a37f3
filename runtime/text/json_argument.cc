#include "runtime/text/json_argument.h"

namespace tare::text {

Result<nlohmann::ordered_json> ParseJsonArgument(std::string_view text, nlohmann::json::value_t kind) {
  using Json = nlohmann::ordered_json;
  constexpr int kMaxJsonDepth = 100;  // what reads the value recurses
  int deepest = 0;
  try {
    Json value = Json::parse(text, [&](int depth, Json::parse_event_t, const Json&) {
      deepest = std::max(deepest, depth);
      return depth <= kMaxJsonDepth;
    });
    if (deepest > kMaxJsonDepth) return Unsupported("the JSON nests more than ", kMaxJsonDepth, " deep");
    if (kind == Json::value_t::discarded || value.type() == kind) return Result<Json>(std::move(value));
    return BadArgument("expected a JSON ", Json(kind).type_name(), ", but found ", value.type_name());
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    return BadArgument("not JSON:", what.substr(what.find(']') + 1, 200));
  }
}

}  // namespace tare::text
