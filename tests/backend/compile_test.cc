// What the compiler promises about constants: all cached, each once, and their sources let go in time.

#include "backend/base/thread_pool.h"
#include "backend/engines/xnnpack/engine.h"
#include "tests/support/running.h"

namespace tare::test {
namespace {

using enum DataType;
using testing::ElementsAre;

// XNNPACK, with its packing jobs altered.
class FaultyEngine final : public Engine {
 public:
  explicit FaultyEngine(std::function<void(const Graph&, Job&)> alter) : alter_(std::move(alter)) {}

  EnginePicker Picker() const {
    return [this](const Graph&, const Node&) { return this; };
  }

  std::string_view name() const override { return "faulty"; }
  std::optional<ValueId> Legalize(GraphEditor&, const Node&) const override { return std::nullopt; }
  bool Joins(const Graph&, std::span<const Node* const>, const Node&) const override { return true; }
  Status CanRun(const Graph&, const Node&) const override { return {}; }
  Result<std::unique_ptr<Step>> Bind(const StepContext& context) const override {
    return XnnpackEngine().Bind(context);
  }
  std::vector<Job> PackingJobs(const Graph& graph, const Node& node) const override {
    std::vector<Job> jobs = XnnpackEngine().PackingJobs(graph, node);
    for (Job& job : jobs) alter_(graph, job);
    return jobs;
  }

 private:
  std::function<void(const Graph&, Job&)> alter_;
};

TEST(Assertion, FiresWhenScalesAreRoutedAroundTheCache) {
  // The scales reach the packer, but not by way of the job, so no key or entry accounts for them.
  const FaultyEngine engine([](const Graph& graph, Job& job) {
    if (graph.name(job.sources[0]) != "first") return;
    const Constant& scales = graph.constants[job.sources[1].constant];
    job.sources.erase(job.sources.begin() + 1);
    job.pack = [pack = job.pack, bytes = Must(scales.source->Read(0, scales.size))](
                   std::span<const SharedBytes> sources, pthreadpool_t) {
      return pack(std::vector{sources[0], bytes, sources[1]}, nullptr);
    };
  });
  const auto compiled = Compile(SmallModel(1), {engine.Picker()});
  EXPECT_EQ(compiled.status().code(), Code::kCacheBypassed);
  EXPECT_FAILS(compiled, "node 1 (linear)", "'first.scales'", "outside the weight cache");
}

TEST(Assertion, FiresWhenASourceBufferIsKept) {
  SharedBytes kept;
  const FaultyEngine engine([&](const Graph& graph, Job& job) {
    if (graph.name(job.sources[0]) != "second") return;
    job.pack = [&kept, pack = job.pack](std::span<const SharedBytes> sources, pthreadpool_t) {
      kept = sources[0];
      return pack(sources, nullptr);
    };
  });
  EXPECT_FAILS(Compile(SmallModel(1), {engine.Picker()}), "'second' is still held");
}

// Writes its reads and its own end into a log.
class LoggedSource final : public Source {
 public:
  LoggedSource(const Constant& constant, bool slices, std::vector<std::string>& log)
      : name_(constant.name), source_(constant.source), slices_(slices), log_(log) {}
  ~LoggedSource() override { log_.push_back("drop " + name_); }

  static void Wrap(Graph& graph, bool slices, std::vector<std::string>& log) {
    for (Constant& constant : graph.constants) constant.source = std::make_shared<LoggedSource>(constant, slices, log);
  }

  bool reads_in_slices() const override { return slices_; }
  Result<SharedBytes> Read(uint64_t offset, uint64_t size) const override {
    log_.push_back("read " + name_);
    return source_->Read(offset, size);
  }

 private:
  std::string name_;
  std::shared_ptr<const Source> source_;
  bool slices_;
  std::vector<std::string>& log_;
};

Graph PackedAndRead() {
  Random random(1);
  GraphBuilder builder;
  const ValueId shared = builder.Constant("shared", {6, 6}, RandomFloats(random, 36));
  ValueId x = builder.Add(Op::kLinear, {builder.Input(kFp32, {6, 6}), shared});
  x = builder.Add(Op::kLinear, {x, builder.Constant("other", {6, 6}, RandomFloats(random, 36))});
  builder.Constant("unused", {1}, RandomFloats(random, 1));
  builder.Output(builder.Add(Op::kAdd, {x, shared}));
  return Must(std::move(builder).Build());
}

TEST(Sources, GoAsSoonAsTheirLastEntryIsStored) {
  std::vector<std::string> log;
  Graph graph = PackedAndRead();
  LoggedSource::Wrap(graph, true, log);
  WeightCache cache;
  const auto cold = Must(Compile(std::move(graph), {.cache = &cache}));
  EXPECT_THAT(log, ElementsAre("drop unused", "read shared", "read other", "drop other", "read shared", "drop shared"));

  const Audit& audit = cold->audit();
  std::vector<std::string> kinds;
  for (size_t entry : audit.constants[0].entries) kinds.push_back(audit.entries[entry].kind);
  EXPECT_THAT(kinds, ElementsAre("xnnpack linear", "verbatim"));
  EXPECT_EQ(audit.constants[1].entries.size(), 1) << "no unpacked copy without a reader";
  EXPECT_EQ(audit.constants[1].released_after, 2);
  EXPECT_EQ(audit.stats.peak_source_bytes, 36 * sizeof(float));

  log.clear();
  graph = PackedAndRead();
  LoggedSource::Wrap(graph, true, log);
  Must(Compile(std::move(graph), {.cache = &cache}));
  EXPECT_THAT(log, ElementsAre("drop shared", "drop other", "drop unused"));
}

TEST(Sources, AStackIsReadSliceBySliceWhereItsSourceAllows) {
  Random random(2);
  const Array stack = RandomArray(random, {16, 256, 256});
  for (bool slices : {true, false}) {
    GraphBuilder builder;
    builder.Output(builder.Add(Op::kBatchMatmul, {builder.Input(kFp32, {16, 1, 256}),
                                                  builder.Constant("stack", kFp32, stack.shape, stack.bytes)}));
    Graph graph = Must(std::move(builder).Build());
    std::vector<std::string> log;
    LoggedSource::Wrap(graph, slices, log);
    const CacheStats stats = Must(Compile(std::move(graph)))->audit().stats;
    EXPECT_EQ(stats.misses, 16);
    EXPECT_EQ(stats.source_bytes_held, 0);
    EXPECT_EQ(stats.peak_source_bytes, stack.bytes.size() / (slices ? 16 : 1));
    EXPECT_EQ(stats.source_bytes_read, (slices ? 2 : 1) * stack.bytes.size());
  }
}

TEST(Sources, AboutOneTensorPerThreadIsInMemory) {
  Random random(3);
  GraphBuilder builder;
  ValueId x = builder.Input(kFp32, {1, 128});
  for (int i = 0; i < 20; ++i) x = Layer::Make(random, kQcint8, 128, 128, false).AddTo(builder, Concat("layer ", i), x);
  builder.Output(x);
  const Graph graph = Must(std::move(builder).Build());
  const ThreadPool pool = MakeThreadPool(2);
  for (EngineChoice engine : kBothEngines) {
    EXPECT_LE(Must(Compile(graph, {PickEngine(engine), nullptr, pool.get()}))->audit().stats.peak_source_bytes,
              2 * (128 * 128 + 128 * 4));
  }
}

TEST(Keys, EverythingThatShapesPackedBytesMisses) {
  Random random(4);
  const Layer base = Layer::Make(random, kQbint4, 64, 128);
  std::vector<Layer> variants(6, base);
  variants[1].scales[5] *= 2;
  variants[2].bias[5] += 1;
  variants[3].bias.clear();
  variants[4].weights[5] ^= std::byte{1};
  variants[5].n = 128;  // the same bytes as another shape
  variants[5].k = 64;
  variants[5].bias.clear();
  for (EngineChoice engine : kBothEngines) {
    WeightCache cache;
    std::vector<std::unique_ptr<Executable>> alive;
    for (const int pass : {0, 1}) {
      for (const Layer& layer : variants) {
        GraphBuilder builder;
        builder.Output(
            layer.AddTo(builder, Concat("named anyhow ", pass), builder.Input(kFp32, {1 + 4u * pass, layer.k})));
        alive.push_back(Must(Compile(Must(std::move(builder).Build()), {PickEngine(engine), &cache})));
        EXPECT_EQ(alive.back()->audit().stats.hits, pass) << "variant " << &layer - variants.data();
      }
    }
  }
}

TEST(Keys, StaticInt8FoldsInItsActivationScales) {
  WeightCache cache;
  std::vector<std::unique_ptr<Executable>> alive;
  const std::vector<std::byte> weights(16, std::byte{3});
  for (const auto& [in, out] :
       {std::pair<Quantization, Quantization>{{0.5f, 0}, {1}}, {{0.25f, 0}, {1}}, {{0.5f, 3}, {1}}, {{0.5f, 0}, {2}}}) {
    GraphBuilder builder;
    builder.Output(
        builder.AddAs(kQint8, out, Op::kLinear,
                      {builder.Input(kQint8, {1, 4}, 0, in), builder.Constant("w", kQint8, {4, 4}, weights)}));
    alive.push_back(Must(Compile(Must(std::move(builder).Build()), {.cache = &cache})));
    EXPECT_EQ(alive.back()->audit().stats.misses, 1);
  }
}

TEST(Keys, EqualWeightsInOneGraphAreStoredOnce) {
  Random random(5);
  const Layer layer = Layer::Make(random, kQbint4, 32, 32);
  GraphBuilder builder;
  builder.Output(layer.AddTo(builder, "again", layer.AddTo(builder, "once", builder.Input(kFp32, {1, 32}))));
  EXPECT_EQ(Must(Compile(Must(std::move(builder).Build())))->audit().entries.size(), 1);
}

TEST(Progress, CountsUpAndCanCancelWithoutLosingWork) {
  const tools::ScratchFolder folder = Scratch();
  WeightCache cache(folder / "cache", QuickOptions());
  std::vector<uint64_t> done;
  CompileOptions options{.cache = &cache};
  options.progress = [&](uint64_t so_far, uint64_t total) {
    EXPECT_LT(so_far, total);
    done.push_back(so_far);
    return done.size() < 3;
  };
  EXPECT_EQ(Compile(SmallModel(1), options).status().code(), Code::kCancelled);
  EXPECT_TRUE(done.size() == 3 && done[0] == 0 && done[1] > 0 && done[2] > done[1]);
  EXPECT_EQ(Loaded(1, &cache, EngineChoice::kAuto).stats().hits, 2);
}

}  // namespace
}  // namespace tare::test
