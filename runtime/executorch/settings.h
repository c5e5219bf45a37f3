#pragma once

#include <executorch/runtime/backend/options.h>
#include <pthreadpool.h>

#include <forward_list>
#include <string>
#include <variant>

#include "runtime/options.h"

namespace tare::executorch_host {

// In ExecuTorch, an option's key is this and its name in Tare's table.
inline constexpr std::string_view kKeyPrefix = "tare_";

enum class WorkspaceSharing { kNone = 0, kPerModel = 1, kGlobal = 2 };

// ExecuTorch's BackendOption, without its limit on the length of text.
struct Option {
  static Option From(const executorch::runtime::BackendOption& option);

  std::string ValueAsText() const;
  template <typename Type>
  const Type* ValueIf() const {
    return std::get_if<Type>(&value);
  }

  std::string key;
  std::variant<bool, int, std::string> value;
};

// What a load is configured with: Tare's options, and those of the stock delegate. docs/executorch.md lists them.
class Settings {
 public:
  Settings() = default;
  Settings(Settings&&) = default;  // a copy would point into the original's `texts_`

  static Result<Settings> FromEnvironment();

  // Unknown keys are ignored, as the stock delegate ignores them.
  Status Set(const Option& option);
  void Get(executorch::runtime::BackendOption& option) const;

  // Empty if there is none, or if the cache is switched off.
  std::string cache_path() const;
  const OptionSet& options() const { return options_; }
  WorkspaceSharing workspace_sharing() const { return workspace_sharing_; }

 private:
  Status SetFromTable(const tare_option_info& info, const Option& option);

  OptionSet options_;
  std::forward_list<std::string> texts_;  // that `options_` borrows
  bool is_cache_enabled_ = true;
  WorkspaceSharing workspace_sharing_ = WorkspaceSharing::kPerModel;
};

// ExecuTorch's own, which runs every model. Null on a thread that has switched it off.
pthreadpool_t HostThreadPool();

}  // namespace tare::executorch_host
