#include "runtime/text/json_argument.h"

namespace tare::text {

Result<nlohmann::ordered_json> ParseJsonArgument(std::string_view text, nlohmann::json::value_t kind) {
  using Parsed = nlohmann::ordered_json;
  constexpr int kMaxJsonDepth = 100;  // what reads the value recurses
  int deepest = 0;
  try {
    Parsed value = Parsed::parse(text, [&](int depth, Parsed::parse_event_t, const Parsed&) {
      deepest = std::max(deepest, depth);
      return depth <= kMaxJsonDepth;
    });
    if (deepest > kMaxJsonDepth) return Unsupported("the JSON nests more than ", kMaxJsonDepth, " deep");
    if (kind == Parsed::value_t::discarded || value.type() == kind) return Result<Parsed>(std::move(value));
    return BadArgument("expected a JSON ", Parsed(kind).type_name(), ", but found ", value.type_name());
  } catch (const Parsed::exception& error) {
    const std::string_view what = error.what();
    return BadArgument("not JSON:", what.substr(what.find(']') + 1, 200));
  }
}

}  // namespace tare::text
