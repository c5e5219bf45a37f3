#pragma once

#include <memory>
#include <optional>
#include <string>

#include "tools/process/signal_cleanup.h"
#include "tools/tensors/files.h"

namespace tare::tools {

// A place for a cache that goes when the command ends, even if it ends by Ctrl-C.
class ScratchCache {
 public:
  // In a new folder inside `parent`, or inside the system's temporary folder.
  static Result<std::unique_ptr<ScratchCache>> Make(const std::filesystem::path& parent = {});

  std::string path() const { return *folder_ / "weights.cache"; }
  std::string model_path() const { return *folder_ / "packed.tare"; }  // for a model that is its own cache

 private:
  SignalCleanup cleanup_;  // first, so that it watches until the folder is gone
  std::optional<ScratchFolder> folder_;
};

}  // namespace tare::tools
