#pragma once

// Jinja as transformers runs chat templates: the immutable sandbox, trim_blocks, lstrip_blocks and loop controls.
//
// It is Tare's own because the tokenizer must know which characters of the output came from a user, however the
// template has cut and joined them. Whatever it cannot do exactly as Python does, it refuses by name.

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "backend/base/status.h"

namespace tare::jinja {

inline constexpr size_t kMaxTemplateBytes = 1 << 20;

using Json = nlohmann::ordered_json;

struct Rendering {
  std::string text;
  std::vector<bool> is_data;  // by byte: whether it came from a string in the variables that is not trusted
};

// Whether a string counts as the template's own text. `path` holds the keys that lead to it, without list indices.
using IsTrusted = std::function<bool(const std::vector<std::string_view>& path)>;

// `variables` is an object. What is past the limits of budget.h, or not built, is kUnsupported.
Result<Rendering> Render(std::string_view source, const Json& variables, const IsTrusted& is_trusted);

}  // namespace tare::jinja
