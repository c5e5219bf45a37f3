#pragma once

#include <dlfcn.h>
#include <executorch/runtime/backend/interface.h>

#include <cstdlib>
#include <filesystem>

#include "tests/support/running.h"
#include "tools/executorch/host.h"

// A function of tare/executorch.h. The tests do not link the backend, since some load the stock delegate in its place.
#define BACKEND(name)                                  \
  reinterpret_cast<decltype(&tare_executorch_##name)>( \
      dlsym(dlopen(TARE_BACKEND_LIBRARY, RTLD_NOW), "tare_executorch_" #name))

namespace tare::test {

using executorch::extension::Module;
using executorch::runtime::BackendOptions;
using executorch::runtime::Error;
using testing::HasSubstr;

inline constexpr const char* kName = "XnnpackBackend";

inline const tools::BackendLibrary& Backend() {
  static const tools::BackendLibrary kBackend = Must(tools::BackendLibrary::Load(TARE_BACKEND_LIBRARY));
  return kBackend;
}

template <size_t size, typename Value>
Error Set(const char (&key)[size], Value value) {
  BackendOptions<1> options;
  options.set_option(key, value);
  return executorch::runtime::set_option(kName, options.view());
}

inline tools::Case CaseNamed(const std::string& name) { return Must(tools::ReadCase(TARE_TESTS_DIR "/cases/" + name)); }

inline Status RunAndCompare(tools::HostedModel& model, const tools::Case& test) {
  for (const tools::Case::Run& run : test.runs) {
    TARE_ASSIGN(const std::vector<Array> outputs, model.Run(run));
    TARE_TRY(tools::CompareOutputs(outputs, Must(tools::ReadArrays(run.outputs)), test.tolerance));
  }
  return {};
}

// Options set for the process last as long as it does, so each test gets a process of its own.
inline void InNewProcess(const std::function<void(const tools::ScratchFolder&)>& body) {
  const auto run = [&] {
    Backend();
    body(Scratch());
    std::_Exit(testing::Test::HasFailure() ? 1 : 0);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
}

}  // namespace tare::test
