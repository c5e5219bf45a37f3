// Placing the values that pass between steps.

#include "backend/compiler/arena.h"

#include <map>

#include "tests/support/running.h"

namespace tare::test {
namespace {

// Step i writes value i.
class Lifetimes {
 public:
  ValueId Write(size_t floats, std::vector<ValueId> reads = {}) {
    const auto id = static_cast<ValueId>(values_.size());
    values_.push_back({DataType::kFp32, {floats}});
    shapes_.push_back({floats});
    last_reads_.push_back(id);
    for (const ValueId read : reads) last_reads_[read] = id;
    plan_.storage.push_back(id);
    plan_.steps.push_back({.reads = std::move(reads), .writes = {id}});
    return id;
  }

  // Checks that values alive at once lie apart. Returns the arena's size over the most bytes alive at once.
  double Place() const {
    std::vector<uint64_t> offsets(values_.size());
    const uint64_t size = ArenaLayout(plan_, std::vector<bool>(values_.size())).Place(values_, shapes_, offsets);
    std::map<uint64_t, uint64_t> alive;  // start to end
    std::multimap<ValueId, ValueId> deaths;
    uint64_t bytes = 0, most_bytes = 0;
    for (ValueId id = 0; id < values_.size(); ++id) {
      const uint64_t end = offsets[id] + RoundUp(4 * shapes_[id][0] + 1, kAlignment);
      const auto next = alive.lower_bound(offsets[id]);
      const bool is_apart = (next == alive.end() || next->first >= end) &&
                            (next == alive.begin() || std::prev(next)->second <= offsets[id]);
      EXPECT_TRUE(is_apart && end <= size && offsets[id] % kAlignment == 0) << "value " << id;
      alive[offsets[id]] = end;
      most_bytes = std::max(most_bytes, bytes += end - offsets[id]);
      deaths.emplace(last_reads_[id], id);
      for (; !deaths.empty() && deaths.begin()->first == id; deaths.erase(deaths.begin())) {
        const uint64_t start = offsets[deaths.begin()->second];
        bytes -= alive[start] - start;
        alive.erase(start);
      }
    }
    return static_cast<double>(size) / static_cast<double>(most_bytes);
  }

 private:
  Plan plan_;
  std::vector<Value> values_;
  std::vector<Shape> shapes_;
  std::vector<ValueId> last_reads_;
};

TEST(Arena, LiveValuesLieApartAndMemoryIsReused) {
  for (uint32_t seed = 0; seed < 100; ++seed) {
    Random random(seed);
    Lifetimes lifetimes;
    lifetimes.Write(100);
    for (size_t id = 1; id < 200; ++id) {
      const auto recent = [&] { return static_cast<ValueId>(id - Between(random, 1, std::min<size_t>(id, 12))); };
      lifetimes.Write(Between(random, 0, 2000), {recent(), recent()});
    }
    EXPECT_LT(lifetimes.Place(), 2) << seed;
  }
}

// A search through the gaps for each value would take minutes.
TEST(Arena, AHundredThousandGapsAreNoObstacle) {
  constexpr size_t kGaps = 100'000;
  Lifetimes lifetimes;
  std::vector<ValueId> brief, lasting;
  for (size_t i = 0; i < kGaps; ++i) {
    brief.push_back(lifetimes.Write(1));
    lasting.push_back(lifetimes.Write(1));
  }
  lifetimes.Write(1, brief);
  for (size_t i = 0; i < kGaps; ++i) lasting.push_back(lifetimes.Write(20));
  lifetimes.Write(1, lasting);
  EXPECT_LT(lifetimes.Place(), 1.4);
}

TEST(Arena, ManyParallelBranchesAreSplitIntoStepsThatXnnpackPlansQuickly) {
  constexpr size_t kBranches = 5000;
  GraphBuilder builder;
  std::vector<ValueId> branches = {builder.Input(DataType::kFp32, {1, 16})};
  while (branches.size() < kBranches) branches.push_back(builder.Add(Op::kAbs, {branches.back()}));
  ValueId sum = branches[0];
  for (const ValueId branch : std::span(branches).subspan(1)) sum = builder.Add(Op::kAdd, {sum, branch});
  builder.Output(sum);
  const auto executable = Must(Compile(Must(std::move(builder).Build()), {PickEngine(EngineChoice::kXnnpack)}));
  ASSERT_GT(executable->graph().nodes.size(), kBranches);
  for (const StepPlan& step : executable->steps()) EXPECT_LE(step.nodes.size(), 1024);
  const Array input = MakeArray(DataType::kFp32, {1, 16}, std::vector(16, -1.0f));
  EXPECT_TRUE(IsClose(Must(tools::RunArrays(*executable, {input}))[0], std::vector(16, kBranches - 2.0), 0));
}

}  // namespace
}  // namespace tare::test
