#include "runtime/executorch/settings.h"

#include <algorithm>
#include <limits>

// Exported by ExecuTorch, whose wheel leaves out the header.
namespace executorch::extension::threadpool {
__attribute__((visibility("default"))) pthreadpool_t get_pthreadpool();
}

namespace tare::executorch_host {
namespace {

using executorch::runtime::BackendOption;
using executorch::runtime::OptionValue;
using Text = std::array<char, executorch::runtime::kMaxOptionValueLength>;

// The stock delegate's.
constexpr std::string_view kCacheEnabled = "weight_cache_enabled";
constexpr std::string_view kCachePath = "packed_cache_path";
constexpr std::string_view kWorkspaceSharing = "workspace_sharing_mode";
// Older names of tare_skip_checksums and tare_cache_max_bytes.
constexpr std::string_view kVerifyWeights = "tare_verify_weights";
constexpr std::string_view kCacheMaxMib = "tare_cache_max_mib";
// Read-only.
constexpr std::string_view kThreads = "tare_threads";
constexpr std::string_view kVersion = "tare_version";

constexpr uint64_t kMib = uint64_t{1} << 20;
constexpr int kLargestInt = std::numeric_limits<int>::max();

const tare_option_info* FindInTable(std::string_view key) {
  return key.starts_with(kKeyPrefix) ? FindOption(key.substr(kKeyPrefix.size())) : nullptr;
}

bool Takes(const tare_option_info& info, std::string_view kind_of_value) {
  return info.value != nullptr && info.value == kind_of_value;
}

Result<bool> AsBool(const Option& option) {
  if (const bool* value = option.ValueIf<bool>()) return *value;
  return BadArgument(option.key, " must be a bool");
}

Result<int> AsInt(const Option& option, int most) {
  if (const int* value = option.ValueIf<int>(); value != nullptr && *value >= 0 && *value <= most) return *value;
  return BadArgument(option.key, " must be an integer from 0 to ", most);
}

Text ToText(std::string_view string) {
  Text text{};
  string.copy(text.data(), text.size() - 1);
  return text;
}

// A number comes back as an int, unless it is too large for one or was asked for as text.
OptionValue ToOptionValue(const TypedOption& value, const OptionValue& asked_with) {
  if (const bool* is_on = std::get_if<bool>(&value)) return *is_on;
  if (const auto* text = std::get_if<std::string_view>(&value)) return ToText(*text);
  const uint64_t number = std::get<uint64_t>(value);
  if (number > kLargestInt || std::holds_alternative<Text>(asked_with)) return ToText(Concat(number));
  return static_cast<int>(number);
}

// Rounded up, since 0 would mean no cap.
int ToMib(uint64_t bytes) {
  return static_cast<int>(std::min<uint64_t>(bytes / kMib + (bytes % kMib != 0 ? 1 : 0), kLargestInt));
}

}  // namespace

Option Option::From(const BackendOption& option) {
  if (const bool* is_on = std::get_if<bool>(&option.value)) return {option.key, *is_on};
  if (const int* number = std::get_if<int>(&option.value)) return {option.key, *number};
  const Text& text = std::get<Text>(option.value);
  return {option.key, std::string(text.begin(), std::ranges::find(text, '\0'))};
}

std::string Option::ValueAsText() const {
  if (const bool* is_on = ValueIf<bool>()) return *is_on ? "true" : "false";
  if (const int* number = ValueIf<int>()) return Concat(*number);
  return std::get<std::string>(value);
}

Result<Settings> Settings::FromEnvironment() {
  Settings settings;
  TARE_TRY(SetOptionsFromEnvironment(settings.options_));
  settings.options_.context.threads = 0;  // TARE_THREADS is for the programs in which Tare has a pool of its own
  return settings;
}

Status Settings::SetFromTable(const tare_option_info& info, const Option& option) {
  if (Takes(info, "PATH") && option.ValueIf<std::string>() == nullptr) {
    return BadArgument(option.key, " must be a string");
  }
  TARE_TRY(SetOption(options_, info.name, texts_.emplace_front(option.ValueAsText()).c_str()).In(option.key));
  if (options_.context.threads == 0) return {};
  return Unsupported(kThreads, " cannot be set: models run on ExecuTorch's thread pool, so set the size of that");
}

Status Settings::Set(const Option& option) {
  if (const tare_option_info* info = FindInTable(option.key)) return SetFromTable(*info, option);
  if (option.key == kCachePath) return SetFromTable(*FindOption("cache"), option);
  if (option.key == kCacheEnabled) {
    TARE_ASSIGN(is_cache_enabled_, AsBool(option));
  } else if (option.key == kWorkspaceSharing) {
    TARE_ASSIGN(const int mode, AsInt(option, static_cast<int>(WorkspaceSharing::kGlobal)));
    workspace_sharing_ = static_cast<WorkspaceSharing>(mode);
  } else if (option.key == kVerifyWeights) {
    TARE_ASSIGN(const bool verify, AsBool(option));
    options_.context.skip_checksums = !verify;
  } else if (option.key == kCacheMaxMib) {
    TARE_ASSIGN(const int mib, AsInt(option, kLargestInt));
    options_.context.cache_max_bytes = mib * kMib;
  }
  return {};
}

void Settings::Get(BackendOption& option) const {
  const std::string_view key = option.key;
  OptionValue& value = option.value;
  if (key == kThreads) {
    value = ToOptionValue(uint64_t{pthreadpool_get_threads_count(HostThreadPool())}, value);
  } else if (const tare_option_info* info = key == kCachePath ? FindOption("cache") : FindInTable(key)) {
    value = ToOptionValue(GetOption(options_, *info), value);
  }
  if (key == kCacheEnabled) value = is_cache_enabled_;
  if (key == kWorkspaceSharing) value = static_cast<int>(workspace_sharing_);
  if (key == kVerifyWeights) value = !options_.context.skip_checksums;
  if (key == kCacheMaxMib) value = ToMib(options_.context.cache_max_bytes);
  if (key == kVersion) value = ToText(TARE_VERSION);
}

std::string Settings::cache_path() const {
  const tare_file& file = options_.context.cache;
  return is_cache_enabled_ && file.kind == TARE_FILE_PATH ? static_cast<const char*>(file.pointer) : "";
}

pthreadpool_t HostThreadPool() { return executorch::extension::threadpool::get_pthreadpool(); }

}  // namespace tare::executorch_host
