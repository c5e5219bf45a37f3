#pragma once

#include <executorch/extension/module/module.h>

#include <memory>
#include <optional>
#include <span>

#include "tare/executorch.h"
#include "tools/cases/case.h"

namespace tare::tools {

// Loads a library that registers XnnpackBackend: Tare's, or the stock delegate.
class BackendLibrary {
 public:
  static Result<BackendLibrary> Load(const std::string& path);

  // Nothing from the stock delegate.
  std::optional<tare_executorch_stats> stats() const;

 private:
  decltype(&tare_executorch_get_stats) get_stats_ = nullptr;
};

struct HostedOptions {
  std::string cache_path;  // empty: no cache file
  std::string engine = "auto";
  bool mapped = false;
  bool skip_checksums = false;
};

// A model in ExecuTorch's runtime. It sets the same options whichever backend is loaded.
class HostedModel {
 public:
  HostedModel(const BackendLibrary& backend, const std::string& path, const std::vector<std::string>& data,
              const HostedOptions& options);

  Status Load(const std::string& method);
  // `inputs` are in memory order, and their shapes logical. Outputs are valid until the next call.
  Result<std::vector<executorch::runtime::EValue>> Execute(const std::string& method, std::span<Array> inputs,
                                                           std::span<const Case::Tensor> layouts);
  // Inputs and outputs in logical order.
  Result<std::vector<Array>> Run(const Case::Run& run);

  static Status SaveCaches();

 private:
  Status Check(executorch::runtime::Error error, std::string_view what) const;

  const BackendLibrary& backend_;
  executorch::runtime::BackendOptions<4> options_;
  executorch::runtime::LoadBackendOptionsMap options_map_;
  executorch::extension::Module module_;
};

// A run's inputs as Execute wants them.
Result<std::vector<Array>> ReadHostedInputs(const Case::Run& run);
Result<Array> ToArray(const executorch::runtime::EValue& value);

void SetHostThreads(size_t threads);

}  // namespace tare::tools
