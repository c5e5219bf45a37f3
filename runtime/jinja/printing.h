#pragma once

// Values as text, exactly as Python writes them.

#include "runtime/jinja/value.h"

namespace tare::jinja {

String Str(const Value& value);
String Repr(const Value& value);

// The arguments of json.dumps.
struct JsonStyle {
  bool ensure_ascii = false, sort_keys = false;
  std::optional<String> indent;
  String item_separator = U", ", key_separator = U": ";
};

String DumpJson(const Value& value, const JsonStyle& style);

// `pattern % values`, with %s, %r, %d and %%.
String FormatWithPercent(StringView pattern, const List& values);
// `pattern.format(...)`, with fields that are empty, a number or a name.
String FormatWithBraces(StringView pattern, const Arguments& arguments);

}  // namespace tare::jinja
