// The backend as an app meets it: running models, and reporting on them.

#include <executorch/devtools/etdump/etdump_flatcc.h>
#include <executorch/extension/tensor/tensor_ptr_maker.h>

#include <cstdlib>
#include <filesystem>
#include <thread>

#include "runtime/executorch/packed_cache_report.h"
#include "tests/executorch/support.h"

namespace tare::test {
namespace {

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
