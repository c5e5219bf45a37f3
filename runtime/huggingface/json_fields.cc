#include "runtime/huggingface/json_fields.h"

#include <cmath>

#include "runtime/json.h"

namespace tare::hf {
namespace {

// Python writes numbers that JSON has no spelling for. Empty if there are none.
std::string WithoutNonFinite(std::string_view text) {
  std::string plain;
  bool in_string = false;
  size_t done = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (in_string && text[at] == '\\') {
      ++at;
    } else if (text[at] == '"') {
      in_string = !in_string;
    } else if (!in_string && at >= done && text[at] > ' ') {
      for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
        if (!text.substr(at).starts_with(word)) continue;
        plain.append(text.substr(done, at - done)).append("null");
        done = at + word.size();
      }
    }
  }
  return done == 0 ? plain : plain.append(text.substr(done));
}

}  // namespace

Result<nlohmann::json> ParseJsonObject(Bytes text, const nlohmann::json::parser_callback_t& filter) {
  if (text.size() > kMaxJsonBytes) return Unsupported("its JSON is past the limit of ", kMaxJsonBytes, " bytes");
  if (HasTag(text, 0, "\xFF\xFE") || HasTag(text, 0, "\xFE\xFF")) return BadModel("it is UTF-16; save it as UTF-8");
  const std::string_view given(reinterpret_cast<const char*>(text.data()), text.size());
  const std::string plain = WithoutNonFinite(given);
  Result<nlohmann::json> value = ParseJson<nlohmann::json>(plain.empty() ? given : plain, filter, Code::kBadModel,
                                                           "its JSON is damaged or cut short");
  if (value.ok() && !value->is_object()) return BadModel("its JSON is no object");
  return value;
}

bool Fields::Is(bool fits, std::string_view kind) const {
  if (present() && !fits && first_error_->ok()) *first_error_ = BadModel("'", name_, "' must be ", kind);
  return fits;
}

Fields Fields::operator[](const std::string& key) const {
  static const nlohmann::json kAbsent;
  const bool found = Is(value_->is_object(), "an object") && value_->contains(key);
  return {found ? value_->at(key) : kAbsent, *first_error_, name_.empty() ? key : Concat(name_, ".", key)};
}

double Fields::Number(double fallback) const {
  return Is(value_->is_number(), "a number") ? value_->get<double>() : fallback;
}

uint64_t Fields::Count(uint64_t fallback, uint64_t most) const {
  const double number = value_->is_number() ? value_->get<double>() : -1;
  const bool fits = number >= 0 && number <= static_cast<double>(most) && number == std::floor(number);
  return fits || Is(false, Concat("a whole number from 0 to ", most)) ? static_cast<uint64_t>(number) : fallback;
}

bool Fields::Flag(bool fallback) const {
  return Is(value_->is_boolean(), "true or false") ? value_->get<bool>() : fallback;
}

std::string Fields::Text(const char* fallback) const {
  return Is(value_->is_string(), "a string") ? value_->get<std::string>() : fallback;
}

std::vector<Fields> Fields::List() const {
  if (!value_->is_array()) return std::vector(present() ? 1 : 0, *this);
  std::vector<Fields> items;
  for (const nlohmann::json& item : *value_)
    items.emplace_back(item, *first_error_, Concat(name_, "[", items.size(), "]"));
  return items;
}

std::vector<std::string> Fields::Keys() const {
  std::vector<std::string> keys;
  if (!Is(value_->is_object(), "an object")) return keys;
  for (const auto& item : value_->items()) keys.push_back(item.key());
  return keys;
}

}  // namespace tare::hf
