#include <map>

#include "tests/runtime/support.h"

namespace tare::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class ProfileTest : public ApiTest {
 protected:
  Context context = Cached();
  Session session = Ok(Session::Open(context, model, {.profile = true}));
};

TEST_F(ProfileTest, KindsAddUpTheirNodesInEachRun) {
  for (int run = 0; run < 2; ++run) {
    RunChecked(session);
    std::map<std::string, std::pair<size_t, uint64_t>> expected, found;
    uint64_t elapsed = 0;
    for (const tare_timing& timing : session.timings()) {
      EXPECT_THAT(timing.nodes, HasSubstr(timing.kind));
      EXPECT_EQ(timing.start_nanoseconds, elapsed);
      elapsed += timing.nanoseconds;
      ++expected[timing.kind].first;
      expected[timing.kind].second += timing.nanoseconds;
    }
    for (const tare_kind_timing& kind : session.kind_timings()) found[kind.kind] = {kind.count, kind.nanoseconds};
    EXPECT_EQ(found, expected);
    EXPECT_EQ(session.kind_timings().size(), expected.size());
    EXPECT_NE(found["linear"].second, 0);
    EXPECT_EQ(found.count("convert"), 0) << "a dynamic quantization counts with its linear layers";
  }
}

TEST_F(ProfileTest, ShapesAreThoseOfTheLastRun) {
  RunChecked(session);
  const tare_timing first = session.timings().front(), last = session.timings().back();
  ASSERT_GE(first.input_count, 2);
  ASSERT_EQ(last.output_count, 1);
  EXPECT_EQ(first.inputs[0].type, TARE_FP32);
  EXPECT_EQ(first.inputs[1].type, TARE_QB4);
  Ok(session.Resize({Dims({7, 64})}));
  EXPECT_THAT(Extents(first.inputs[0].shape), ElementsAre(3, 64));
  RunOnce(session, Floats(7 * 64));
  EXPECT_THAT(Extents(first.inputs[0].shape), ElementsAre(7, 64));
  EXPECT_THAT(Extents(last.outputs[0].shape), ElementsAre(7, 24));
}

TEST_F(ProfileTest, OnlyAProfiledSessionHasKinds) {
  EXPECT_TRUE(Ok(Session::Open(context, model)).kind_timings().empty());
  EXPECT_EQ(tare_session_kind_timing(nullptr, 0), nullptr);
}

}  // namespace
}  // namespace tare::test
