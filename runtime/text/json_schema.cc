#include "runtime/text/json_schema.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "runtime/json.h"
#include "runtime/text/json_argument.h"

namespace tare::text {
namespace {

using SchemaJson = nlohmann::ordered_json;

// Any keyword that is in none of these lists is an annotation.
struct TypedKeyword {
  std::string_view name, type;
};
constexpr TypedKeyword kTypedKeywords[] = {{"properties", "object"},
                                           {"required", "object"},
                                           {"additionalProperties", "object"},
                                           {"maxProperties", "object"},
                                           {"unevaluatedProperties", "object"},
                                           {"items", "array"},
                                           {"prefixItems", "array"},
                                           {"minItems", "array"},
                                           {"maxItems", "array"},
                                           {"unevaluatedItems", "array"},
                                           {"minLength", "string"},
                                           {"maxLength", "string"},
                                           {"pattern", "string"},
                                           {"minimum", "number"},
                                           {"maximum", "number"},
                                           {"exclusiveMinimum", "number"},
                                           {"exclusiveMaximum", "number"},
                                           {"multipleOf", "number"}};
// Beside one of these, XGrammar reads nothing else.
constexpr std::string_view kLoneKeywords[] = {"$ref", "const", "enum", "anyOf", "oneOf", "allOf"};
constexpr std::string_view kUnenforcedKeywords[] = {
    "not",           "if",          "dependencies",    "dependentRequired", "dependentSchemas",
    "contains",      "uniqueItems", "additionalItems", "patternProperties", "propertyNames",
    "minProperties", "$dynamicRef", "$recursiveRef"};

const TypedKeyword* FindTyped(std::string_view name) {
  const auto* found = std::ranges::find(kTypedKeywords, name, &TypedKeyword::name);
  return found != std::end(kTypedKeywords) ? found : nullptr;
}

bool AllowsType(const SchemaJson& schema, const char* type) {
  const SchemaJson& types = schema.at("type");
  return types == type || (types.is_array() && std::count(types.begin(), types.end(), type) != 0);
}

bool HasAllowedType(const SchemaJson& schema, const SchemaJson& value) {
  const bool is_whole = value.is_number() && std::trunc(value.get<double>()) == value.get<double>();
  return AllowsType(schema, value.type_name()) || (is_whole && AllowsType(schema, "integer"));
}

// Tools write these, which ask for nothing.
void DropEmptyConstraints(SchemaJson& schema) {
  const SchemaJson empty = {{"uniqueItems", false}, {"minProperties", 0}, {"propertyNames", {{"type", "string"}}}};
  for (const auto& [name, value] : empty.items()) {
    if (schema.contains(name) && schema[name] == value) schema.erase(name);
  }
}

class SchemaRewriter {
 public:
  explicit SchemaRewriter(SchemaJson& root) : root_(root) {}

  Status Run() {
    while (!waiting_.empty()) {
      const std::string place = waiting_.extract(waiting_.begin()).value();
      if (!done_.insert(place).second) continue;
      const SchemaJson::json_pointer pointer(place.substr(1));
      if (!root_.contains(pointer)) return BadArgument("'$ref' names ", place, ", which the schema lacks");
      TARE_TRY(Rewrite(root_[pointer], place));
    }
    return {};
  }

 private:
  Status Rewrite(SchemaJson& schema, const std::string& place) {
    if (schema.is_boolean()) return {};
    if (!schema.is_object()) return BadArgument(place, " is no schema");
    DropEmptyConstraints(schema);
    for (const std::string_view name : kUnenforcedKeywords) {
      if (schema.contains(name)) return Unsupported(place, ": Tare cannot enforce '", name, "'");
    }
    for (const std::string_view name : kLoneKeywords) {
      if (schema.contains(name)) return RewriteLone(schema, std::string(name), place);
    }
    // A keyword without its type allows any other type too. That is seldom meant, and need not be generated.
    for (const TypedKeyword& keyword : kTypedKeywords) {
      if (schema.contains(keyword.name) && !schema.contains("type")) schema["type"] = keyword.type;
    }
    if (!schema.contains("type")) return {};
    if (AllowsType(schema, "object")) TARE_TRY(CompleteObject(schema, place));
    if (AllowsType(schema, "array") && !schema.contains("prefixItems") && !schema.contains("unevaluatedItems")) {
      schema["items"] = schema.value("items", SchemaJson(true));
    }
    for (const char* name : {"items", "additionalProperties", "unevaluatedItems", "unevaluatedProperties"}) {
      if (schema.contains(name)) TARE_TRY(Rewrite(schema[name], Concat(place, "/", name)));
    }
    TARE_TRY(RewriteEach(schema, "properties", place));
    return RewriteEach(schema, "prefixItems", place);
  }

  Status RewriteEach(SchemaJson& schema, const std::string& name, const std::string& place) {
    if (!schema.contains(name)) return {};
    for (const auto& entry : schema[name].items())
      TARE_TRY(Rewrite(entry.value(), Concat(place, "/", name, "/", entry.key())));
    return {};
  }

  Status RewriteLone(SchemaJson& schema, const std::string& name, const std::string& place) {
    const bool lists_values = name == "const" || name == "enum";
    for (const auto& entry : schema.items()) {
      const std::string& other = entry.key();
      const bool constrains = FindTyped(other) != nullptr || std::ranges::count(kLoneKeywords, other) != 0 ||
                              (other == "type" && !lists_values);
      const bool repeats_const =
          name == "const" && other == "enum" && entry.value() == SchemaJson::array({schema[name]});
      if (constrains && other != name && !repeats_const) {
        return Unsupported(place, ": Tare cannot enforce '", other, "' beside '", name, "'");
      }
    }
    if (lists_values) return schema.contains("type") ? KeepValuesOfType(schema, name, place) : Status();
    if (name != "$ref") return RewriteEach(schema, name, place);
    const std::string target = schema[name].get<std::string>();
    if ((target != "#" && !target.starts_with("#/")) || target.find_first_of("%~") != std::string::npos) {
      return Unsupported(place, ": '$ref' must be a plain path within the schema, and not ", target);
    }
    waiting_.insert(target);
    return {};
  }

  static Status KeepValuesOfType(SchemaJson& schema, const std::string& name, const std::string& place) {
    SchemaJson kept = SchemaJson::array();
    for (const SchemaJson& value : name == "enum" ? schema[name] : SchemaJson::array({schema[name]})) {
      if (HasAllowedType(schema, value)) kept.push_back(value);
    }
    if (kept.empty()) return BadArgument(place, ": no value of '", name, "' has its type");
    if (name == "enum") schema[name] = std::move(kept);
    return {};
  }

  // An object that names properties gets only those, unless it asks for more.
  static Status CompleteObject(SchemaJson& schema, const std::string& place) {
    const SchemaJson others =
        schema.value("additionalProperties", schema.value("unevaluatedProperties", SchemaJson(true)));
    for (const SchemaJson& name : schema.value("required", SchemaJson::array())) {
      SchemaJson& property = schema["properties"][name.get<std::string>()];
      if (property.is_null()) property = others;
      if (property == false) return BadArgument(place, ": ", name.dump(), " is required, but not allowed");
    }
    if (schema.value("properties", SchemaJson::object()).empty()) schema["additionalProperties"] = others;
    return {};
  }

  SchemaJson& root_;
  std::set<std::string> waiting_ = {"#"}, done_;  // the targets of references
};

}  // namespace

Result<std::string> EnforceableSchema(std::string_view schema) {
  TARE_ASSIGN(SchemaJson root, ParseJsonArgument(schema, SchemaJson::value_t::discarded));
  return CatchJsonError(Code::kBadArgument, "a keyword has the wrong kind of value", [&]() -> Result<std::string> {
    TARE_TRY(SchemaRewriter(root).Run());
    return root.dump();
  });
}

bool PortableJson::Add(std::string_view bytes) {
  return std::ranges::all_of(bytes, [this](char byte) {
    return static_cast<uint8_t>(byte) >= ' ' && (in_string_ ? AddToString(byte) : AddOutsideString(byte));
  });
}

bool PortableJson::AddToString(char byte) {
  const size_t before = std::exchange(escape_bytes_, 0);
  if (before == 0) in_string_ = byte != '"';
  const bool goes_on = before == 0   ? byte == '\\'
                       : before == 1 ? byte == 'u'
                                     : before == 2 && (byte == 'd' || byte == 'D');
  if (goes_on) escape_bytes_ = before + 1;
  return before != 3 || byte < '8';
}

bool PortableJson::AddOutsideString(char byte) {
  constexpr size_t kMostDigits = 19, kMostExponentDigits = 2;  // the former hold any int64
  if (byte >= '0' && byte <= '9')
    return ++digits_ <= (in_exponent_ ? kMostExponentDigits : kMostDigits) || !bounds_digits_;
  if (byte != '+' && byte != '-') in_exponent_ = digits_ != 0 && (byte == 'e' || byte == 'E');
  digits_ = 0;
  in_string_ = byte == '"';
  return true;
}

}  // namespace tare::text
