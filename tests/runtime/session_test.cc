// Shapes, runs and reports.

#include <atomic>
#include <map>
#include <optional>
#include <thread>

#include "tests/kernels/guarded_buffer.h"
#include "tests/runtime/support.h"

namespace tare::test {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;
using SessionTest = ApiTest;

TEST_F(SessionTest, PortsFollowAResizeAndOutlastARefusedOne) {
  Context context = Cached();
  Session session = Ok(Session::Open(context, model));
  ASSERT_EQ(session.inputs().size(), 1);
  EXPECT_EQ(session.inputs()[0].type, TARE_FP32);
  EXPECT_EQ(session.inputs()[0].dynamic_axes, 0b11) << "a .pte does not say which of its axes vary";
  EXPECT_THAT(Extents(session.inputs()[0].shape), ElementsAre(40, 64));
  const Floats expected = RunChecked(session);

  EXPECT_TRUE(Fails(session.Resize({Dims({41, 64})}), TARE_BAD_ARGUMENT, "fp32 [<=40, <=64]"));
  EXPECT_TRUE(Fails(session.Resize({Dims({3, 63})}), TARE_BAD_ARGUMENT, "[3, 63]"));
  EXPECT_TRUE(Fails(session.Resize({Dims({64})}), TARE_BAD_ARGUMENT, "[64]"));
  EXPECT_TRUE(Fails(session.Resize({Dims({1, 1, 1, 1, 1, 1, 1})}), TARE_BAD_ARGUMENT, "rank 7"));
  EXPECT_TRUE(Fails(session.Resize({}), TARE_BAD_ARGUMENT, "0 shape(s)"));
  const tare_port output = session.outputs()[0];
  EXPECT_THAT(Extents(output.shape), ElementsAre(3, 24));
  EXPECT_THAT(Extents(output.max_shape), ElementsAre(40, 24));
  EXPECT_EQ(RunOnce(session, CaseFloats("gated_qb4/run0_in0.npy")), expected);
}

TEST_F(SessionTest, ShapesPastTheMemoryLimitAreRefusedAndTheLastOnesStay) {
  Context context = Cached();
  Session session = Ok(Session::Open(context, model, {.max_run_bytes = 16 << 10}));
  const Floats expected = RunChecked(session);
  EXPECT_TRUE(Fails(session.Resize({Dims({40, 64})}), TARE_UNSUPPORTED, "limit of 16384"));
  EXPECT_EQ(RunOnce(session, CaseFloats("gated_qb4/run0_in0.npy")), expected);
}

TEST_F(SessionTest, EachSessionKeepsItsOwnStateUntilAReset) {
  Context context = Cached();
  const Model program = Ok(Model::Open(CaseFile("../programs/ops_state/model.pte")));
  Session first = Ok(Session::Open(context, program, {.method = "accumulate"}));
  Session second = Ok(Session::Open(context, program, {.method = "accumulate"}));
  EXPECT_EQ(first.state().buffers, 1);
  EXPECT_EQ(first.state().max_bytes, 3 * sizeof(float));
  EXPECT_FALSE(first.state().positional);

  EXPECT_THAT(RunOnce(first, {1, 2, 3}), ElementsAre(1, 2, 3));
  EXPECT_THAT(RunOnce(second, {5, 5, 5}), ElementsAre(5, 5, 5));
  Ok(context.ReleaseMemory());
  EXPECT_THAT(RunOnce(first, {1, 2, 3}), ElementsAre(2, 4, 6));
  Ok(first.Reset());
  EXPECT_THAT(RunOnce(first, {1, 2, 3}), ElementsAre(1, 2, 3));
  EXPECT_THAT(RunOnce(second, {1, 1, 1}), ElementsAre(6, 6, 6));
}

TEST_F(SessionTest, NoRowsNeedNoBuffers) {
  Context context = Cached();
  Session session = Ok(Session::Open(context, model));
  Ok(session.Resize({Dims({0, 64})}));
  EXPECT_THAT(RunOnce(session, {}), ElementsAre());
}

// From [batch, channels, pixels] to [batch, pixels, channels].
Floats ChannelsLast(const Floats& planes, size_t channels, size_t pixels) {
  Floats result(planes.size());
  for (size_t i = 0; i < result.size(); ++i) {
    result[i] = planes[(i / (channels * pixels) * channels + i % channels) * pixels + i / channels % pixels];
  }
  return result;
}

TEST_F(SessionTest, ChannelsLastPortsHaveLogicalShapesAndAnOrder) {
  Context context = Cached();
  Session session = Ok(Session::Open(context, Ok(Model::Open(CaseFile("channels_last/model.pte")))));
  EXPECT_THAT(Extents(session.inputs()[0].shape), ElementsAre(2, 3, 8, 6));
  EXPECT_THAT(Extents(session.inputs()[0].dim_order), ElementsAre(0, 2, 3, 1));
  EXPECT_THAT(Extents(session.outputs()[0].shape), ElementsAre(2, 4, 6, 4));
  EXPECT_THAT(RunOnce(session, ChannelsLast(CaseFloats("channels_last/run0_in0.npy"), 3, 48)),
              Pointwise(FloatNear(1e-5), ChannelsLast(CaseFloats("channels_last/run0_out0.npy"), 4, 24)));
}

TEST_F(SessionTest, BuffersNeedNoPaddingOrAlignment) {
  Context context = Cached();
  for (const std::string name : {"gated_qb4", "gated_qc8", "convnet_int8", "channels_last", "experts"}) {
    for (tare_engine engine : {TARE_ENGINE_XNNPACK, TARE_ENGINE_NATIVE}) {
      Session session = Ok(Session::Open(context, Ok(Model::Open(CaseFile(name + "/model.pte"))), {.engine = engine}));
      if (session.inputs()[0].dynamic_axes != 0) Ok(session.Resize({Dims({3, 64})}));
      const Floats input = CaseFloats(name + "/run0_in0.npy");
      const Floats expected = RunOnce(session, input);
      const size_t input_size = In(input).size;
      const size_t output_size = In(expected).size;
      for (size_t slack : {0, 1}) {
        const testing::GuardedBuffer from(input_size + slack);
        const testing::GuardedBuffer to(output_size + slack);
        std::memcpy(from.data(), input.data(), input_size);
        from.MakeReadOnly();
        Ok(session.Run({{from.data(), input_size}}, {{to.data(), output_size}}));
        EXPECT_EQ(std::memcmp(to.data(), expected.data(), output_size), 0) << name << ", engine " << engine;
      }
    }
  }
}

TEST_F(SessionTest, WrongBuffersAreRefused) {
  Context context = Cached();
  Session session = Ok(Session::Open(context, model));
  Ok(session.Resize({Dims({1, 64})}));
  Floats x(64);
  Floats y(24);
  EXPECT_TRUE(Fails(session.Run({}, {Out(y)}), TARE_BAD_ARGUMENT, "1 input(s), but got 0"));
  EXPECT_TRUE(Fails(session.Run({In(x)}, {Out(y), Out(y)}), TARE_BAD_ARGUMENT, "1 output(s), but got 2"));
  EXPECT_TRUE(Fails(session.Run({{x.data(), 255}}, {Out(y)}), TARE_BAD_ARGUMENT, "fp32 [1, 64] needs 256"));
  EXPECT_TRUE(Fails(session.Run({In(x)}, {{y.data(), 95}}), TARE_BAD_ARGUMENT, "output 0 has 95 bytes"));
  EXPECT_TRUE(Fails(session.Run({{nullptr, 256}}, {Out(y)}), TARE_BAD_ARGUMENT, "input 0 is null"));
  EXPECT_TRUE(Fails(session.Run({In(x)}, {{&x[40], 96}}), TARE_BAD_ARGUMENT, "output 0 overlaps input 0"));
  RunChecked(session);
}

TEST_F(SessionTest, AuditAccountsForEveryByteRead) {
  Context context = Cached();
  const Session session = Ok(Session::Open(context, model));
  uint64_t bytes_read = 0;
  std::map<std::string, uint64_t> entry_bytes;
  for (const tare_audit_row& row : session.audit()) {
    EXPECT_STRNE(row.constant, "");
    EXPECT_STRNE(row.entry_kind, "");
    EXPECT_TRUE(row.mapped && !row.hit && row.bytes_held == 0 && row.bytes != 0) << row.constant;
    bytes_read += row.bytes_read;
    entry_bytes[row.entry_key] = row.entry_bytes;
  }
  uint64_t mapped_bytes = 0;
  for (const auto& [key, size] : entry_bytes) mapped_bytes += size;
  EXPECT_EQ(entry_bytes.size(), entries);
  EXPECT_EQ(mapped_bytes, session.stats().mapped_bytes);
  EXPECT_EQ(bytes_read, session.stats().source_bytes_read);
  EXPECT_EQ(session.stats().source_bytes_held, 0);
}

TEST_F(SessionTest, ProfileNamesEachNodeAndItsEngine) {
  Context context = Cached();
  EXPECT_TRUE(Ok(Session::Open(context, model)).timings().empty());
  for (const auto& [engine, name] : {std::pair(TARE_ENGINE_XNNPACK, "xnnpack"), {TARE_ENGINE_NATIVE, "native"}}) {
    Session session = Ok(Session::Open(context, model, {.engine = engine, .profile = true}));
    RunChecked(session);
    std::vector<std::string> nodes;
    uint64_t nanoseconds = 0;
    for (const tare_timing& timing : session.timings()) {
      nodes.emplace_back(timing.nodes);
      EXPECT_STREQ(timing.engine, name);
      nanoseconds += timing.nanoseconds;
    }
    EXPECT_THAT(nodes, Contains(HasSubstr("(multiply)")));
    EXPECT_NE(nanoseconds, 0);
  }
}

TEST_F(SessionTest, SessionOutlivesItsContext) {
  std::optional<Context> context = Cached({.threads = 3});
  Session session = Ok(Session::Open(*context, model));
  const Floats expected = RunChecked(session);
  context.reset();
  EXPECT_EQ(RunChecked(session), expected);
}

TEST_F(SessionTest, ThreadsShareAContextAndAModelWhileMemoryIsReleased) {
  Context alone = Ok(Context::Create({.threads = 1}));
  Session reference = Ok(Session::Open(alone, model));
  const Floats expected = RunChecked(reference);

  Context context = Cached({.threads = 2});
  std::atomic<int> running = 3;
  std::vector<std::thread> threads;
  threads.reserve(running);
  for (int i = running; i > 0; --i) {
    threads.emplace_back([&] {
      for (int opening = 0; opening < 4; ++opening) {
        Session session = Ok(Session::Open(context, model));
        for (int run = 0; run < 4; ++run) EXPECT_EQ(RunChecked(session), expected);
      }
      --running;
    });
  }
  for (; running != 0; std::this_thread::yield()) Ok(context.ReleaseMemory());
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(Ok(context.DescribeCache()).entries, entries);
}

}  // namespace
}  // namespace tare::test
