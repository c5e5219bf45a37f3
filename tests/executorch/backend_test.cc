// The backend as an app meets it: through ExecuTorch's options, and the environment.

#include <dlfcn.h>
#include <executorch/devtools/etdump/etdump_flatcc.h>
#include <executorch/extension/tensor/tensor_ptr_maker.h>
#include <executorch/runtime/backend/interface.h>

#include <cstdlib>
#include <filesystem>
#include <thread>

#include "runtime/executorch/packed_cache_report.h"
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

TEST(Hosted, ALaterPayloadGetsTheStockDelegatesError) {
  InNewProcess([](const tools::ScratchFolder& folder) {
    std::string program = Contents(CaseNamed("gated_qb4").model);
    Overwrite(folder / "later.pte", program.replace(program.find("XN0"), 4, "XN02"));
    EXPECT_EQ(Module(folder / "later.pte").load_forward(), Error::DelegateInvalidCompatibility);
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

using executorch::backends::xnnpack::PackedCacheReport;
using executorch::backends::xnnpack::PackedCacheState;

PackedCacheReport ReportFrom(const char* library) {
  void* function = dlsym(dlopen(library, RTLD_NOW), "_ZN10executorch8backends7xnnpack23get_packed_cache_reportEv");
  return reinterpret_cast<PackedCacheReport (*)()>(function)();
}

// The stock delegate takes the same test, which checks the layout that Tare declares.
TEST(Hosted, TheCacheReportIsTheStockDelegates) {
  for (const char* library : {TARE_BACKEND_LIBRARY, TARE_STOCK_LIBRARY}) {
    const auto run = [&] {
      const tools::BackendLibrary backend = Must(tools::BackendLibrary::Load(library));
      const tools::ScratchFolder folder = Scratch();
      const std::string file = CaseNamed("gated_qb4").model;
      tools::HostedModel cached(backend, file, {}, {folder / "cache"});
      Must(cached.Load("forward"));
      Must(tools::HostedModel::SaveCaches());
      PackedCacheReport report = ReportFrom(library);
      EXPECT_EQ(report.aggregate.state, PackedCacheState::FileBacked);
      EXPECT_EQ(report.aggregate.file_bytes, std::filesystem::file_size(folder / "cache"));
      EXPECT_GT(report.aggregate.mapped_bytes, 0);
      EXPECT_EQ(report.aggregate.heap_bytes, 0);
      EXPECT_EQ(report.dominant_fallback, -1);

      tools::HostedModel uncached(backend, file, {}, {folder / "cache/under a file"});
      Must(uncached.Load("forward"));
      report = ReportFrom(library);
      EXPECT_EQ(report.aggregate.state, PackedCacheState::HeapFallback);
      EXPECT_GT(report.aggregate.heap_bytes, 0);
      EXPECT_EQ(report.dominant_fallback, 1);
      const auto& [path, stats] = report.per_cache.at(1);
      EXPECT_EQ(path, folder / "cache/under a file");
      EXPECT_EQ(stats.failure, executorch::backends::xnnpack::PackedCacheFailure::OpenFailed);
      EXPECT_EQ(stats.heap_reason, executorch::backends::xnnpack::PackedCacheHeapReason::NoFileBacking);
      EXPECT_EQ(stats.heap_bytes_by_reason.at(static_cast<size_t>(stats.heap_reason)), report.aggregate.heap_bytes);
    };
    EXPECT_EXIT((run(), std::_Exit(HasFailure() ? 1 : 0)), testing::ExitedWithCode(0), "") << library;
  }
}

TEST(Hosted, ETDumpGetsAnEventForEachOperator) {
  InNewProcess([](const tools::ScratchFolder&) {
    EXPECT_EQ(Set("tare_engine", "native"), Error::Ok);
    Module model(CaseNamed("gated_qb4").model, Module::LoadMode::File,
                 std::make_unique<executorch::etdump::ETDumpGen>());
    EXPECT_TRUE(model.forward(executorch::extension::ones({3, 64})).ok());
    const auto [data, size] = static_cast<executorch::etdump::ETDumpGen*>(model.event_tracer())->get_etdump_data();
    const std::string dump(static_cast<const char*>(data), size);
    EXPECT_THAT(dump, HasSubstr("linear (native) #2"));
    EXPECT_THAT(dump, HasSubstr("multiply (native) #1"));
  });
}

}  // namespace
}  // namespace tare::test
