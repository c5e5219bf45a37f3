#pragma once

// The header of a GGUF file, versions 2 and 3.

#include <map>

#include "runtime/import/tensor.h"

namespace tare::importer {

// The settings point into the bytes that were parsed. Each getter fails if the value is of another kind.
class GgufHeader {
 public:
  static Result<GgufHeader> Parse(Bytes file, const std::string& path);

  std::vector<Tensor> tensors;

  bool Has(const std::string& key) const { return settings_.contains(key); }
  bool HasAnyUnder(const std::string& prefix) const {
    const auto next = settings_.lower_bound(prefix);
    return next != settings_.end() && next->first.starts_with(prefix);
  }
  // Without a fallback, the key must be there.
  Result<double> Number(const std::string& key, std::optional<double> fallback = {}) const;
  Result<uint32_t> Count(const std::string& key, std::optional<uint32_t> fallback = {}) const;
  Result<std::string> Text(const std::string& key, const char* fallback = nullptr) const;
  // Empty if the key is not there.
  Result<std::vector<std::string>> Texts(const std::string& key) const;
  Result<std::vector<double>> Numbers(const std::string& key) const;

 private:
  class Cursor;

  struct Setting {
    uint32_t type = 0;  // of the elements, in a list
    bool is_list = false;
    uint64_t count = 1;
    Bytes bytes;
  };

  Status ReadSetting(Cursor& cursor);
  Status ReadTensor(Cursor& cursor, const FilePlace& file);
  Result<Setting> Find(const std::string& key, bool is_text, bool is_list) const;

  std::map<std::string, Setting> settings_;
};

}  // namespace tare::importer
