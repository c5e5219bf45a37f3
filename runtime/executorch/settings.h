#pragma once

#include <executorch/runtime/backend/options.h>

#include <string>

#include "backend/compiler/compile.h"

namespace tare::executorch_host {

enum class WorkspaceSharing { kNone = 0, kPerModel = 1, kGlobal = 2 };

// The backend's options. docs/executorch.md lists them.
struct Settings {
  bool cache_enabled = true;
  std::string cache_path;
  WorkspaceSharing workspace_sharing = WorkspaceSharing::kPerModel;
  EngineChoice engine = EngineChoice::kAuto;
  bool verify_weights = true;
  int cache_max_mib = 0;  // 0: no cap

  std::string path_in_use() const { return cache_enabled ? cache_path : ""; }

  // The defaults, with TARE_CACHE and TARE_ENGINE applied.
  static Result<Settings> FromEnvironment();

  // Unknown keys are ignored, as the stock delegate ignores them.
  Status Set(const executorch::runtime::BackendOption& option);
  void Get(executorch::runtime::BackendOption& option) const;
};

}  // namespace tare::executorch_host
