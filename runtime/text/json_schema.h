#pragma once

#include <string>
#include <string_view>

#include "backend/base/status.h"

namespace tare::text {

// XGrammar silently ignores some keywords. This gives a schema that it enforces in full, and whose values
// are all valid under `schema`, or else names the keyword that cannot be enforced.
Result<std::string> EnforceableSchema(std::string_view schema);

// Watches JSON as it is written, for what XGrammar allows and parsers refuse: a control character in a string of
// bounded length, half a surrogate pair, and numbers past a double's range or without end. None need ever be written.
class PortableJson {
 public:
  // `schema` says whether any number could end at any digit.
  explicit PortableJson(std::string_view schema) : bounds_digits_(schema.find("multipleOf") == schema.npos) {}

  // False if the bytes bring one of those.
  bool Add(std::string_view bytes);

 private:
  bool AddToString(char byte);
  bool AddOutsideString(char byte);

  bool bounds_digits_;
  bool in_string_ = false, in_exponent_ = false;
  size_t escape_bytes_ = 0;  // of the escape so far, up to "\uD"
  size_t digits_ = 0;        // in a row
};

}  // namespace tare::text
