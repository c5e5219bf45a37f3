// The backend as an app meets it: through ExecuTorch's options, and the environment.

#include <executorch/runtime/backend/interface.h>

#include <cstdlib>
#include <filesystem>
#include <thread>

#include "tests/support/running.h"
#include "tools/executorch/host.h"

namespace tare::test {
namespace {

using executorch::extension::Module;
using executorch::runtime::BackendOptions;
using executorch::runtime::Error;
using std::filesystem::exists;
using testing::HasSubstr;

constexpr const char* kName = "XnnpackBackend";

const tools::BackendLibrary& Backend() {
  static const tools::BackendLibrary kBackend = Must(tools::BackendLibrary::Load(TARE_BACKEND_LIBRARY));
  return kBackend;
}

template <size_t size, typename Value>
Error Set(const char (&key)[size], Value value) {
  BackendOptions<1> options;
  options.set_option(key, value);
  return executorch::runtime::set_option(kName, options.view());
}

tools::Case CaseNamed(const std::string& name) { return Must(tools::ReadCase(TARE_TESTS_DIR "/cases/" + name)); }

Error LoadWithoutOptions() { return Module(CaseNamed("gated_qb4").model).load_forward(); }

Status RunAndCompare(tools::HostedModel& model, const tools::Case& test) {
  for (const tools::Case::Run& run : test.runs) {
    TARE_ASSIGN(const std::vector<Array> outputs, model.Run(run));
    TARE_TRY(tools::CompareOutputs(outputs, Must(tools::ReadArrays(run.outputs)), test.tolerance));
  }
  return {};
}

// Options set for the process last as long as it does, so each test gets a process of its own.
void InNewProcess(const std::function<void(const tools::ScratchFolder&)>& body) {
  const auto run = [&] {
    Backend();
    body(Scratch());
    std::_Exit(testing::Test::HasFailure() ? 1 : 0);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
}

TEST(Options, ALoadsOwnGoOverTheProcesssAndThoseOverTheEnvironment) {
  InNewProcess([](const tools::ScratchFolder& folder) {
    setenv("TARE_CACHE", (folder / "environment").c_str(), 1);
    EXPECT_EQ(LoadWithoutOptions(), Error::Ok);
    EXPECT_TRUE(std::filesystem::remove(folder / "environment"));

    EXPECT_EQ(Set("packed_cache_path", (folder / "process").c_str()), Error::Ok);
    EXPECT_EQ(LoadWithoutOptions(), Error::Ok);
    EXPECT_TRUE(std::filesystem::remove(folder / "process"));

    Must(tools::HostedModel(Backend(), CaseNamed("gated_qb4").model, {}, {folder / "load"}).Load("forward"));
    EXPECT_TRUE(exists(folder / "load"));
    EXPECT_FALSE(exists(folder / "process") || exists(folder / "environment"));
  });
}

TEST(Options, TheCacheCanBeSwitchedOff) {
  InNewProcess([](const tools::ScratchFolder& folder) {
    EXPECT_EQ(Set("packed_cache_path", (folder / "cache").c_str()), Error::Ok);
    EXPECT_EQ(Set("weight_cache_enabled", false), Error::Ok);
    EXPECT_EQ(LoadWithoutOptions(), Error::Ok);
    EXPECT_FALSE(exists(folder / "cache"));
    EXPECT_GT(Backend().stats()->heap_bytes, 0);
  });
}

TEST(Options, SavingSyncsWhileTheModelIsLoaded) {
  InNewProcess([](const tools::ScratchFolder& folder) {
    tools::HostedModel model(Backend(), CaseNamed("gated_qb4").model, {}, {folder / "cache"});
    Must(model.Load("forward"));
    EXPECT_EQ(Set("save_weight_cache_on_disk", true), Error::Ok);
    const CacheInfo info = Must(WeightCache(folder / "cache").Info());
    EXPECT_EQ(info.entries, Backend().stats()->misses);
    EXPECT_EQ(info.synced_bytes, info.file_bytes);
  });
}

TEST(Options, AWrongValueIsNamedAndChangesNothing) {
  InNewProcess([](const tools::ScratchFolder&) {
    EXPECT_EQ(Set("workspace_sharing_mode", 2), Error::Ok);
    EXPECT_EQ(Set("workspace_sharing_mode", 3), Error::InvalidArgument);
    EXPECT_THAT(Backend().stats()->last_error, HasSubstr("workspace_sharing_mode must be an integer from 0 to 2"));
    EXPECT_EQ(Set("weight_cache_enabled", 1), Error::InvalidArgument);
    EXPECT_EQ(Set("an_option_of_a_later_executorch", 1), Error::Ok);

    BackendOptions<1> asked;
    asked.set_option("workspace_sharing_mode", -1);
    EXPECT_EQ(executorch::runtime::get_option(kName, asked.view()), Error::Ok);
    EXPECT_EQ(std::get<int>(asked.view()[0].value), 2);

    setenv("TARE_ENGINE", "turbo", 1);
    EXPECT_NE(LoadWithoutOptions(), Error::Ok);
    EXPECT_THAT(Backend().stats()->last_error, HasSubstr("TARE_ENGINE is 'turbo'"));
  });
}

TEST(Hosted, ModelsRunSideBySideInEveryWorkspaceMode) {
  InNewProcess([](const tools::ScratchFolder& folder) {
    for (int mode = 0; mode <= 2; ++mode) {
      EXPECT_EQ(Set("workspace_sharing_mode", mode), Error::Ok);
      std::vector<std::jthread> threads;
      for (const char* name : {"gated_qb4", "gated_qc8", "convnet_int8", "partly_delegated"}) {
        threads.emplace_back([&folder, test = CaseNamed(name)] {
          tools::HostedModel model(Backend(), test.model, test.data, {folder / "cache"});
          for (int round = 0; round < 10; ++round) EXPECT_EQ(RunAndCompare(model, test).message(), "");
        });
      }
    }
  });
}

TEST(Hosted, AFailedLoadNamesItsCauseAndHarmsNoLiveModel) {
  InNewProcess([](const tools::ScratchFolder& folder) {
    const tools::Case live = CaseNamed("gated_qb4");
    tools::HostedModel model(Backend(), live.model, {}, {folder / "cache"});
    Must(RunAndCompare(model, live));
    const tools::Case split = CaseNamed("data_file");
    tools::HostedModel without_data(Backend(), split.model, {}, {folder / "cache"});
    EXPECT_FAILS(without_data.Load(split.runs[0].method), "is a .ptd file missing?");
    Must(RunAndCompare(model, live));
  });
}

}  // namespace
}  // namespace tare::test
