// An ExecuTorch app that links Tare's backend statically.
//
//   executorch_app CACHE cold|warm    Tare runs the model, though the stock delegate is loaded after it
//   executorch_app CACHE stock        with the stock delegate preloaded, which then runs the model

#include <dlfcn.h>
#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>
#include <executorch/runtime/backend/interface.h>
#include <tare/executorch.h>

#include <array>
#include <string_view>

#include "checks.h"

namespace {

tare_executorch_stats RunModel(const char* cache) {
  executorch::runtime::BackendOptions<1> options;
  options.set_option("packed_cache_path", cache);
  executorch::runtime::LoadBackendOptionsMap by_backend;
  by_backend.set_options("XnnpackBackend", options.view());
  executorch::extension::Module module("model.pte");
  REQUIRE(module.load(by_backend) == executorch::runtime::Error::Ok);

  std::array<float, kInputCount + 16> x{};  // the stock delegate reads past its inputs
  ReadInput(x.data());
  const auto outputs = module.forward(executorch::extension::from_blob(x.data(), {kRows, kInputs}));
  REQUIRE(outputs.ok());
  RequireExpectedOutput(outputs->at(0).toTensor().const_data_ptr<float>());

  tare_executorch_stats stats;
  tare_executorch_get_stats(&stats, sizeof(stats));
  return stats;
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): one fails the test
  REQUIRE(argc == 3);
  if (std::string_view(argv[2]) == "stock") {
    REQUIRE(tare_executorch_is_active() == 0);
    REQUIRE(RunModel(argv[1]).payloads == 0);
    return 0;
  }
  REQUIRE(dlopen(STOCK, RTLD_NOW | RTLD_NOLOAD) == nullptr);
  REQUIRE(tare_executorch_is_active() != 0);
  const tare_executorch_stats alone = RunModel(argv[1]);
  RequireLaunch(argv[2], alone.hits, alone.misses, alone.mapped_bytes, alone.source_bytes_held);

  REQUIRE(dlopen(STOCK, RTLD_NOW | RTLD_GLOBAL) != nullptr);
  REQUIRE(tare_executorch_is_active() != 0);
  REQUIRE(RunModel(argv[1]).payloads == 2 * alone.payloads);
}
