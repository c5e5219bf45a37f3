#include "runtime/executorch/settings.h"

#include <cstdlib>
#include <limits>

namespace tare::executorch_host {
namespace {

using executorch::runtime::BackendOption;
using Text = std::array<char, executorch::runtime::kMaxOptionValueLength>;

constexpr std::string_view kCacheEnabled = "weight_cache_enabled";
constexpr std::string_view kCachePath = "packed_cache_path";
constexpr std::string_view kWorkspaceSharing = "workspace_sharing_mode";
constexpr std::string_view kEngine = "tare_engine";
constexpr std::string_view kVerifyWeights = "tare_verify_weights";
constexpr std::string_view kCacheMaxMib = "tare_cache_max_mib";
constexpr std::string_view kVersion = "tare_version";

Result<bool> AsBool(const BackendOption& option) {
  if (const bool* value = std::get_if<bool>(&option.value)) return *value;
  return BadArgument(option.key, " must be a bool");
}

Result<int> AsInt(const BackendOption& option, int most) {
  if (const int* value = std::get_if<int>(&option.value); value != nullptr && *value >= 0 && *value <= most)
    return *value;
  return BadArgument(option.key, " must be an integer from 0 to ", most);
}

Result<std::string> AsString(const BackendOption& option) {
  if (const Text* text = std::get_if<Text>(&option.value))
    return std::string(text->begin(), std::ranges::find(*text, '\0'));
  return BadArgument(option.key, " must be a string");
}

Text ToText(std::string_view string) {
  Text text{};
  string.copy(text.data(), text.size() - 1);
  return text;
}

Result<EngineChoice> AsEngine(std::string_view name, std::string_view origin) {
  if (const std::optional<EngineChoice> choice = ParseEngineChoice(name)) return *choice;
  return BadArgument(origin, " is '", name, "', but must be auto, xnnpack or native");
}

}  // namespace

Result<Settings> Settings::FromEnvironment() {
  Settings settings;
  if (const char* path = std::getenv("TARE_CACHE")) settings.cache_path = path;
  if (const char* engine = std::getenv("TARE_ENGINE"); engine != nullptr && *engine != '\0') {
    TARE_ASSIGN(settings.engine, AsEngine(engine, "TARE_ENGINE"));
  }
  return settings;
}

Status Settings::Set(const BackendOption& option) {
  if (option.key == kCacheEnabled) {
    TARE_ASSIGN(cache_enabled, AsBool(option));
  } else if (option.key == kCachePath) {
    TARE_ASSIGN(cache_path, AsString(option));
  } else if (option.key == kWorkspaceSharing) {
    TARE_ASSIGN(const int mode, AsInt(option, static_cast<int>(WorkspaceSharing::kGlobal)));
    workspace_sharing = static_cast<WorkspaceSharing>(mode);
  } else if (option.key == kEngine) {
    TARE_ASSIGN(const std::string name, AsString(option));
    TARE_ASSIGN(engine, AsEngine(name, kEngine));
  } else if (option.key == kVerifyWeights) {
    TARE_ASSIGN(verify_weights, AsBool(option));
  } else if (option.key == kCacheMaxMib) {
    TARE_ASSIGN(cache_max_mib, AsInt(option, std::numeric_limits<int>::max()));
  }
  return {};
}

void Settings::Get(BackendOption& option) const {
  if (option.key == kCacheEnabled) option.value = cache_enabled;
  if (option.key == kCachePath) option.value = ToText(cache_path);
  if (option.key == kWorkspaceSharing) option.value = static_cast<int>(workspace_sharing);
  if (option.key == kEngine) option.value = ToText(ToString(engine));
  if (option.key == kVerifyWeights) option.value = verify_weights;
  if (option.key == kCacheMaxMib) option.value = cache_max_mib;
  if (option.key == kVersion) option.value = ToText(TARE_VERSION);
}

}  // namespace tare::executorch_host
