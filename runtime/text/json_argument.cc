#include "runtime/text/json_argument.h"

#include "runtime/json.h"

namespace tare::text {

Result<nlohmann::ordered_json> ParseJsonArgument(std::string_view text, nlohmann::json::value_t kind) {
  using Parsed = nlohmann::ordered_json;
  constexpr int kMaxJsonDepth = 100;  // what reads the value recurses
  int deepest = 0;
  const auto limit_depth = [&](int depth, Parsed::parse_event_t, const Parsed&) {
    deepest = std::max(deepest, depth);
    return depth <= kMaxJsonDepth;
  };
  Result<Parsed> value = ParseJson<Parsed>(text, limit_depth, Code::kBadArgument, "not JSON");
  if (!value.ok()) return value;
  if (deepest > kMaxJsonDepth) return Unsupported("the JSON nests more than ", kMaxJsonDepth, " deep");
  if (kind == Parsed::value_t::discarded || value->type() == kind) return value;
  return BadArgument("expected a JSON ", Parsed(kind).type_name(), ", but found ", value->type_name());
}

}  // namespace tare::text
