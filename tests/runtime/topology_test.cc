// Which processors get threads, on machines that are described rather than present.

#include <numeric>

#include "runtime/threads.h"
#include "tests/support/check.h"
#include "tools/tensors/files.h"

namespace tare::test {
namespace {

using platform::Processor;
using Machine = std::vector<Processor>;

struct Cluster {
  uint32_t cores;
  uint64_t speed;
  bool is_efficiency_core = false;
  uint32_t threads_per_core = 1;
};

Machine Describe(std::initializer_list<Cluster> clusters) {
  Machine machine;
  for (const Cluster& cluster : clusters) {
    for (uint32_t i = 0; i < cluster.cores * cluster.threads_per_core; ++i) {
      const auto id = static_cast<uint32_t>(machine.size());
      machine.push_back({id, id - i % cluster.threads_per_core, cluster.speed, cluster.is_efficiency_core});
    }
  }
  return machine;
}

Machine Allow(Machine machine, uint32_t mask) {
  for (Processor& processor : machine) processor.allowed = (mask >> processor.id & 1) != 0;
  return machine;
}

ThreadPlan Anywhere(size_t threads) { return {threads}; }

ThreadPlan On(size_t threads, uint32_t first, uint32_t last) {
  ThreadPlan plan{threads, std::vector<uint32_t>(last - first + 1)};
  std::iota(plan.processors.begin(), plan.processors.end(), first);
  return plan;
}

Machine BigLittle() { return Describe({{4, 380}, {4, 1024}}); }

TEST(Topology, BigLittleUsesTheBigCores) {
  EXPECT_EQ(PlanThreads(BigLittle()), On(4, 4, 7));
  EXPECT_EQ(PlanThreads(Describe({{2, 1024}, {6, 400}})), On(2, 0, 1));
}

TEST(Topology, ThreeClustersUseTheMiddleOneToo) {
  EXPECT_EQ(PlanThreads(Describe({{4, 260}, {3, 870}, {1, 1024}})), On(4, 4, 7));
  EXPECT_EQ(PlanThreads(Describe({{4, 160}, {2, 500}, {2, 1024}})), On(4, 4, 7));
}

TEST(Topology, LittleCoresOfSlightlyDifferentSpeedsAreOneClass) {
  EXPECT_EQ(PlanThreads(Describe({{2, 380}, {2, 400}, {4, 1024}})), On(4, 4, 7));
}

TEST(Topology, LittleCoresAreKnownByDesignWhenTheirClockIsHigh) {
  EXPECT_EQ(PlanThreads(Describe({{6, 2000, true}, {2, 2000}})), On(2, 6, 7));
  EXPECT_EQ(PlanThreads(Describe({{4, 0, true}, {4, 0}})), On(4, 4, 7));
}

TEST(Topology, CoresThatAreAlikeAreAllUsed) {
  EXPECT_EQ(PlanThreads(Describe({{8, 1024}})), Anywhere(8));
  EXPECT_EQ(PlanThreads(Describe({{8, 0}})), Anywhere(8));
  EXPECT_EQ(PlanThreads(Describe({{4, 1400, true}})), Anywhere(4));
  EXPECT_EQ(PlanThreads(Describe({{6, 4800}, {2, 5000}})), Anywhere(8));
  EXPECT_EQ(PlanThreads(Describe({{6, 765}, {2, 1024}})), Anywhere(8));
}

TEST(Topology, HardwareThreadsOfACoreCountOnce) {
  EXPECT_EQ(PlanThreads(Describe({{4, 3000, false, 2}})), Anywhere(4));
  EXPECT_EQ(PlanThreads(Describe({{6, 4700, false, 2}, {8, 3500, true}})), On(6, 0, 11));
}

TEST(Topology, AffinityMaskIsKept) {
  EXPECT_EQ(PlanThreads(Allow(BigLittle(), 0b0011'1111)), On(2, 4, 5));
  EXPECT_EQ(PlanThreads(Allow(BigLittle(), 0b1110'0000)), Anywhere(3));
  EXPECT_EQ(PlanThreads(Allow(Describe({{8, 1024}}), 0b0100)), Anywhere(1));
}

TEST(Topology, AppInTheBackgroundUsesTheLittleCoresItIsLeft) {
  EXPECT_EQ(PlanThreads(Allow(BigLittle(), 0b0000'0111)), Anywhere(3));
}

TEST(Topology, CountThatIsAskedForStaysOnTheBigCoresIfItFits) {
  EXPECT_EQ(PlanThreads(BigLittle(), 2), On(2, 4, 7));
  EXPECT_EQ(PlanThreads(BigLittle(), 5), Anywhere(5));
}

TEST(Topology, UnknownMachineGetsOneThread) {
  EXPECT_EQ(PlanThreads({}), Anywhere(1));
  EXPECT_EQ(PlanThreads(Allow(BigLittle(), 0), 3), Anywhere(3));
}

#if defined(__linux__)

class SysfsTest : public ::testing::Test {
 protected:
  void Put(const std::string& name, std::string_view text) const {
    Must(tools::MakeFolders(std::filesystem::path(devices / name).parent_path()));
    Must(tools::WriteWholeFile(devices / name, text));
  }
  void PutEach(const char* name, const std::vector<int>& numbers) const {
    for (size_t id = 0; id < numbers.size(); ++id)
      Put(Concat("system/cpu/cpu", id, "/", name), Concat(numbers[id], "\n"));
  }
  ThreadPlan Plan(uint32_t cores) const {
    Machine machine = Describe({{cores, 0}});
    platform::RateProcessors(devices / "", machine);
    return PlanThreads(machine);
  }

  const tools::ScratchFolder devices = Must(tools::ScratchFolder::Make());
};

TEST_F(SysfsTest, CapacityBeatsClockAndEitherCountsOnlyIfEveryCoreHasIt) {
  PutEach("cpu_capacity", {1024, 1024, 1024});
  PutEach("cpufreq/cpuinfo_max_freq", {1000000, 3000000, 3000000});
  EXPECT_EQ(Plan(4), Anywhere(4));
  PutEach("cpufreq/cpuinfo_max_freq", {1000000, 3000000, 3000000, 3000000});
  EXPECT_EQ(Plan(4), On(3, 1, 3));
  PutEach("cpu_capacity", {1024, 1024, 300, 300});
  EXPECT_EQ(Plan(4), On(2, 0, 1));
}

TEST_F(SysfsTest, AtomCoresAreReadFromTheirRanges) {
  Put("cpu_atom/cpus", "0,4-5,6-7\n");
  EXPECT_EQ(Plan(8), On(3, 1, 3));
}

#endif

}  // namespace
}  // namespace tare::test
