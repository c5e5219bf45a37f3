#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <vector>

#include "backend/base/bytes.h"
#include "backend/base/status.h"

namespace tare::hf {

inline constexpr size_t kMaxJsonBytes = 256 << 20;

// Takes a byte order mark, and Python's NaN and Infinity as null. `filter` is the parser's callback.
Result<nlohmann::json> ParseJsonObject(Bytes text, const nlohmann::json::parser_callback_t& filter = nullptr);

// Typed reading of a JSON value, in which null counts as absent. A field of the wrong type gives its fallback, and the
// first such error is kept with the field's name. Borrows both the value and `first_error`.
class Fields {
 public:
  Fields(const nlohmann::json& value, Status& first_error, std::string name = {})
      : value_(&value), first_error_(&first_error), name_(std::move(name)) {}

  Fields operator[](const std::string& key) const;
  const nlohmann::json& json() const { return *value_; }
  bool present() const { return !value_->is_null(); }

  double Number(double fallback) const;
  uint64_t Count(uint64_t fallback, uint64_t most = INT32_MAX) const;
  bool Flag(bool fallback) const;
  std::string Text(const char* fallback = "") const;
  // A single value counts as a list of one.
  std::vector<Fields> List() const;
  std::vector<std::string> Keys() const;

 private:
  // Whether the value is there and `fits`.
  bool Is(bool fits, std::string_view kind) const;

  const nlohmann::json* value_;
  Status* first_error_;
  std::string name_;
};

}  // namespace tare::hf
