#include "runtime/jinja/render.h"

#include "runtime/jinja/interpreter.h"

namespace tare::jinja {
namespace {

Value FromJson(const Json& json, std::vector<std::string_view>& path, const IsTrusted& is_trusted) {
  const Budget::Level level;
  if (json.is_string()) return FromUtf8(json.get_ref<const std::string&>(), is_trusted(path) ? 0 : kDataMark);
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_float()) return json.get<double>();
  if (json.is_number_unsigned() && json.get<uint64_t>() > INT64_MAX) Refuse("integers of more than 64 bits");
  if (json.is_number()) return json.get<int64_t>();
  if (json.is_array()) {
    List items;
    for (const Json& item : json) items.push_back(FromJson(item, path, is_trusted));
    return items;
  }
  if (!json.is_object()) return nullptr;
  Dict entries;
  for (const auto& [key, item] : json.get_ref<const Json::object_t&>()) {
    path.push_back(key);
    entries.emplace_back(FromUtf8(key, kDataMark), FromJson(item, path, is_trusted));
    path.pop_back();
  }
  return entries;
}

}  // namespace

Result<Rendering> Render(std::string_view source, const Json& variables, const IsTrusted& is_trusted) {
  if (source.size() > kMaxTemplateBytes) return Unsupported("it is longer than ", kMaxTemplateBytes, " bytes");
  Budget budget;
  bool is_parsed = false;
  try {
    const Block statements = Parse(source);
    is_parsed = true;
    std::vector<std::string_view> path;
    Rendering rendering;
    for (const char32_t character : Interpret(statements, FromJson(variables, path, is_trusted).dict())) {
      rendering.text += ToUtf8({&character, 1});
      rendering.is_data.resize(rendering.text.size(), (character & kDataMark) != 0);
    }
    return rendering;
  } catch (const Failure& failure) {
    const bool is_bad_syntax = !is_parsed && failure.status.code() == Code::kBadArgument;
    const Status status = is_bad_syntax ? BadModel(failure.status.message()) : failure.status;
    return failure.line != 0 ? status.In("line ", failure.line) : status;
  }
}

}  // namespace tare::jinja
