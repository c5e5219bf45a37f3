// Progress, memory release and the upkeep of the cache, for plain and packed programs.

#include <malloc.h>

#include <fstream>
#include <thread>

#include "backend/packed/pack.h"
#include "tests/executorch/support.h"

namespace tare::test {
namespace {

tools::Case ProgramNamed(const std::string& name) { return Must(tools::ReadCase(TARE_TESTS_DIR "/programs/" + name)); }

tools::Case Packed(tools::Case test, const std::string& path) {
  Must(PackModel(*Must(ModelFile::Open(test.model, test.data)), path, {}, {}));
  test.model = path;
  test.data.clear();
  return test;
}

// Listens to the loads of the process while it lives.
struct Listener {
  explicit Listener(uint64_t cancel_from_bytes = UINT64_MAX) : cancel_from(cancel_from_bytes) {
    BACKEND(set_progress)(Hear, this);
  }
  ~Listener() { BACKEND(set_progress)(nullptr, nullptr); }

  static bool Hear(void* user, uint64_t done_bytes, uint64_t total_bytes) {
    Listener& self = *static_cast<Listener*>(user);
    EXPECT_EQ(std::this_thread::get_id(), self.thread);
    EXPECT_LE(done_bytes, total_bytes);
    self.done.push_back(done_bytes);
    self.totals.push_back(total_bytes);
    return done_bytes < self.cancel_from;
  }

  const uint64_t cancel_from;
  const std::thread::id thread = std::this_thread::get_id();
  std::vector<uint64_t> done;
  std::vector<uint64_t> totals;
};

// Loads and closes. Returns how many weights it had to pack.
Result<uint64_t> MissesOfLoad(const tools::Case& test, const std::string& cache) {
  const uint64_t before = Backend().stats()->misses;
  TARE_TRY(tools::HostedModel(Backend(), test.model, test.data, {cache}).Load("forward"));
  return Backend().stats()->misses - before;
}

TEST(Progress, ItAddsUpOverPayloadsAndIsZeroWhenWarm) {
  InNewProcess([](const tools::ScratchFolder& folder) {
    tools::SetHostThreads(3);
    for (const bool is_warm : {false, true}) {
      const Listener heard;
      Must(MissesOfLoad(ProgramNamed("bert"), folder / "cache"));
      ASSERT_GT(heard.done.size(), 2);
      EXPECT_EQ(heard.done.front(), 0);
      EXPECT_TRUE(std::ranges::is_sorted(heard.done) && std::ranges::is_sorted(heard.totals));
      EXPECT_EQ(heard.done.back(), heard.totals.back());
      EXPECT_EQ(heard.totals.back() == 0, is_warm);
    }
  });
}

TEST(Progress, ACancelledLoadKeepsWhatItCached) {
  InNewProcess([](const tools::ScratchFolder& folder) {
    const tools::Case test = ProgramNamed("bert");
    const uint64_t all = Must(MissesOfLoad(test, folder / "another cache"));
    {
      const Listener impatient(/*cancel_from_bytes=*/1);
      EXPECT_FAILS(MissesOfLoad(test, folder / "cache"), "the load was cancelled");
    }
    const Listener heard;
    EXPECT_THAT(Must(MissesOfLoad(test, folder / "cache")), testing::AllOf(testing::Gt(0), testing::Lt(all)));
    EXPECT_EQ(heard.done.front(), 0);
  });
}

TEST(Progress, APackedProgramHasNothingToPackAndCanBeCancelled) {
  InNewProcess([](const tools::ScratchFolder& folder) {
    const tools::Case test = Packed(CaseNamed("gated_qb4"), folder / "packed.pte");
    const Listener impatient(/*cancel_from_bytes=*/0);
    EXPECT_EQ(Module(test.model).load_forward(), Error::InvalidState);
    EXPECT_THAT(impatient.totals, testing::ElementsAre(0));
  });
}

uint64_t ResidentKibOf(const std::string& path) {
  std::ifstream smaps("/proc/self/smaps");
  uint64_t kib = 0;
  for (std::string word, file; smaps >> word;) {
    if (word.starts_with('/')) file = word;
    if (word == "Rss:" && smaps >> word && std::exchange(file, "") == path) kib += std::stoull(word);
  }
  return kib;
}

TEST(Release, WeightsLeaveMemoryAndComeBack) {
  InNewProcess([](const tools::ScratchFolder& folder) {
    const tools::Case plain = CaseNamed("gated_qb4"), packed = Packed(plain, folder / "packed.pte");
    for (const auto& [test, weights] : {std::pair(plain, folder / "cache"), std::pair(packed, packed.model)}) {
      tools::HostedModel model(Backend(), test.model, {}, {.cache_path = folder / "cache", .mapped = true});
      Must(RunAndCompare(model, test));
      const uint64_t before = ResidentKibOf(weights);
      EXPECT_EQ(Set("tare_release_memory", true), Error::Ok);
      EXPECT_LT(ResidentKibOf(weights), before) << weights;
      Must(RunAndCompare(model, test));
    }
  });
}

TEST(Release, WeightsOnTheHeapAndStateAreSpared) {
  InNewProcess([](const tools::ScratchFolder& folder) {
    const tools::Case test = Packed(ProgramNamed("llm_plain_attention"), folder / "packed.pte");
    tools::HostedModel model(Backend(), test.model, {}, {.mapped = false});
    for (const tools::Case::Run& run : test.runs) {
      Must(tools::CompareOutputs(Must(model.Run(run)), Must(tools::ReadArrays(run.outputs)), test.tolerance));
      EXPECT_EQ(BACKEND(release_memory)(), TARE_OK);
    }
  });
}

TEST(Release, WorkingMemoryIsFreedInEveryWorkspaceMode) {
  InNewProcess([](const tools::ScratchFolder&) {
    const tools::Case test = ProgramNamed("bert");
    const auto heap_bytes = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
    for (int mode = 0; mode <= 2; ++mode) {
      EXPECT_EQ(Set("workspace_sharing_mode", mode), Error::Ok);
      tools::HostedModel model(Backend(), test.model, test.data, {});
      Must(RunAndCompare(model, test));
      const size_t before = heap_bytes();
      EXPECT_EQ(BACKEND(release_memory)(), TARE_OK);
      EXPECT_LT(heap_bytes(), before) << mode;
      Must(RunAndCompare(model, test));
    }
  });
}

TEST(Upkeep, ItIsSafeBesideLoadsAndRunsInEveryWorkspaceMode) {
  InNewProcess([](const tools::ScratchFolder& folder) {
    const std::string cache = folder / "cache";
    const tools::Case tests[] = {ProgramNamed("bert"), CaseNamed("partly_delegated"),
                                 Packed(CaseNamed("gated_qc8"), folder / "packed.pte")};
    for (int mode = 0; mode <= 2; ++mode) {
      EXPECT_EQ(Set("workspace_sharing_mode", mode), Error::Ok);
      const std::jthread upkeep([&](const std::stop_token& stop) {
        for (int round = 0; !stop.stop_requested(); ++round) {
          EXPECT_EQ(BACKEND(release_memory)(), TARE_OK);
          const uint64_t cap = round % 2 == 0 ? 0 : 1;  // keep everything, then nothing
          EXPECT_EQ(BACKEND(cache_prune)(cache.c_str(), cap), TARE_OK) << BACKEND(last_error)();
          std::this_thread::yield();
        }
      });
      std::vector<std::jthread> users;
      for (const tools::Case& test : tests) {
        users.emplace_back([&] {
          for (int load = 0; load < 3; ++load) {
            tools::HostedModel model(Backend(), test.model, test.data, {.cache_path = cache, .mapped = true});
            for (int run = 0; run < 3; ++run) EXPECT_EQ(RunAndCompare(model, test).message(), "");
          }
        });
      }
    }
  });
}

tare_cache_info DescribeCache(const char* path = nullptr) {
  tare_cache_info info{.struct_size = sizeof(info)};
  EXPECT_EQ(BACKEND(cache_describe)(path, &info), TARE_OK) << BACKEND(last_error)();
  return info;
}

TEST(Upkeep, PruningEvictsTheLoadedModelLast) {
  InNewProcess([](const tools::ScratchFolder& folder) {
    const tools::Case test = CaseNamed("gated_qb4");
    tools::HostedModel model(Backend(), test.model, {}, {folder / "cache"});
    Must(model.Load("forward"));
    Must(tools::HostedModel::SaveCaches());
    const tare_cache_info alone = DescribeCache();
    EXPECT_EQ(alone.path, folder / "cache");
    EXPECT_EQ(alone.entries, Backend().stats()->misses);

    Must(MissesOfLoad(ProgramNamed("bert"), folder / "cache"));
    const tare_cache_info both = DescribeCache();
    EXPECT_EQ(Set("tare_cache_prune", 0), Error::Ok);
    EXPECT_EQ(DescribeCache().entries, both.entries);
    const uint64_t cap = (alone.file_bytes + both.file_bytes) / 2;
    EXPECT_EQ(Set("tare_cache_prune", Concat(cap).c_str()), Error::Ok);
    EXPECT_LE(DescribeCache().file_bytes, cap);
    EXPECT_EQ(Must(MissesOfLoad(test, folder / "cache")), 0);

    EXPECT_EQ(Set("tare_cache_clear", true), Error::Ok);
    EXPECT_GT(Must(MissesOfLoad(test, folder / "cache")), 0);
    Must(RunAndCompare(model, test));
  });
}

TEST(Upkeep, DamageIsFoundAndPrunedWithNoModelLoaded) {
  InNewProcess([](const tools::ScratchFolder& folder) {
    const std::string cache = folder / "cache";
    Must(MissesOfLoad(CaseNamed("gated_qb4"), cache));
    EXPECT_EQ(Set("tare_cache", cache.c_str()), Error::Ok);
    EXPECT_EQ(Set("tare_cache_verify", true), Error::Ok);
    std::string bytes = Contents(cache);
    for (size_t i = bytes.size() / 3; i < bytes.size() * 2 / 3; ++i) bytes[i] ^= 1;
    Overwrite(cache, bytes);
    EXPECT_EQ(BACKEND(cache_verify)(nullptr), TARE_IO_ERROR);
    EXPECT_THAT(BACKEND(last_error)(), HasSubstr("is damaged"));
    EXPECT_EQ(BACKEND(cache_prune)(nullptr, 0), TARE_OK);
    EXPECT_EQ(BACKEND(cache_verify)(nullptr), TARE_OK);
    EXPECT_EQ(BACKEND(cache_clear)(nullptr), TARE_OK);
    EXPECT_FALSE(std::filesystem::exists(cache));
  });
}

TEST(Upkeep, ItDoesNotGuessWhichCacheIsMeant) {
  InNewProcess([](const tools::ScratchFolder& folder) {
    EXPECT_EQ(Set("tare_cache_clear", true), Error::InvalidArgument);
    EXPECT_THAT(BACKEND(last_error)(), HasSubstr("no cache file has been named"));
    EXPECT_EQ(Set("tare_cache_prune", true), Error::InvalidArgument);
    EXPECT_THAT(BACKEND(last_error)(), HasSubstr("tare_cache_prune: 'true' must be a size"));
    EXPECT_EQ(BACKEND(cache_describe)(nullptr, nullptr), TARE_BAD_ARGUMENT);

    const std::string file = CaseNamed("gated_qb4").model;
    tools::HostedModel first(Backend(), file, {}, {folder / "first"}), second(Backend(), file, {}, {folder / "second"});
    Must(first.Load("forward"));
    Must(second.Load("forward"));
    EXPECT_EQ(BACKEND(cache_clear)(nullptr), TARE_BAD_ARGUMENT);
    EXPECT_THAT(BACKEND(last_error)(), HasSubstr("several cache files"));
    EXPECT_EQ(BACKEND(cache_clear)((folder / "first").c_str()), TARE_OK);
    EXPECT_GT(DescribeCache((folder / "second").c_str()).entries, 0);
  });
}

}  // namespace
}  // namespace tare::test
