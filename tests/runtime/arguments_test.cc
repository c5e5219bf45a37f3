// Null and wrong arguments, structs of other versions, and the layout that apps have compiled in.

#include <cstddef>
#include <thread>

#include "tests/runtime/support.h"

namespace tare::test {
namespace {

using ::testing::HasSubstr;
using ::testing::MatchesRegex;
using ArgumentsTest = ApiTest;

::testing::AssertionResult IsNull(tare_status status, const std::string& what) {
  return Fails(status, TARE_BAD_ARGUMENT, what + " is null");
}

TEST_F(ArgumentsTest, NullHandlesAreRefused) {
  const Context context = Cached();
  tare_session* session = nullptr;
  tare_cache_info info{.struct_size = sizeof(info)};
  EXPECT_TRUE(IsNull(tare_context_release_memory(nullptr), "the context"));
  EXPECT_TRUE(IsNull(tare_cache_describe(nullptr, &info), "the context"));
  EXPECT_TRUE(IsNull(tare_cache_verify(nullptr), "the context"));
  EXPECT_TRUE(IsNull(tare_cache_prune(nullptr, 0), "the context"));
  EXPECT_TRUE(IsNull(tare_cache_clear(nullptr), "the context"));
  EXPECT_TRUE(IsNull(tare_cache_fill(nullptr, model.get(), nullptr), "the context"));
  EXPECT_TRUE(IsNull(tare_cache_fill(context.get(), nullptr, nullptr), "the model"));
  EXPECT_TRUE(IsNull(tare_session_open(nullptr, model.get(), nullptr, &session), "the context"));
  EXPECT_TRUE(IsNull(tare_session_open(context.get(), nullptr, nullptr, &session), "the model"));
  EXPECT_TRUE(IsNull(tare_session_resize(nullptr, nullptr, 0), "the session"));
  EXPECT_TRUE(IsNull(tare_session_run(nullptr, nullptr, 0, nullptr, 0), "the session"));
  EXPECT_TRUE(IsNull(tare_builder_end_method(nullptr, "forward", nullptr, 0), "the builder"));
  EXPECT_TRUE(IsNull(tare_builder_save(nullptr, "path"), "the builder"));
}

TEST_F(ArgumentsTest, NullHandlesHoldNothing) {
  EXPECT_EQ(tare_context_threads(nullptr), 0);
  EXPECT_EQ(tare_model_method(nullptr, 0), nullptr);
  EXPECT_EQ(tare_session_input(nullptr, 0), nullptr);
  EXPECT_EQ(tare_session_output(nullptr, 0), nullptr);
  EXPECT_EQ(tare_session_stats(nullptr), nullptr);
  EXPECT_EQ(tare_session_audit(nullptr, 0), nullptr);
  EXPECT_EQ(tare_session_timing(nullptr, 0), nullptr);
  EXPECT_EQ(Session().stats().hits, 0);
  EXPECT_EQ(Builder().Input({}), Builder().Node("abs", {}));
  tare_context_close(nullptr);
  tare_model_close(nullptr);
  tare_session_close(nullptr);
  tare_builder_close(nullptr);
}

TEST_F(ArgumentsTest, NullPointersAreRefused) {
  Context context = Cached();
  const Session session = Ok(Session::Open(context, model));
  const tare_file file = tare_path(model_path.c_str());
  tare_model* opened = nullptr;
  EXPECT_TRUE(IsNull(tare_context_create(nullptr, nullptr), "the handle"));
  EXPECT_TRUE(IsNull(tare_model_open(file, nullptr, 0, nullptr), "the handle"));
  EXPECT_TRUE(IsNull(tare_session_open(context.get(), model.get(), nullptr, nullptr), "the handle"));
  EXPECT_TRUE(IsNull(tare_builder_create(nullptr), "the handle"));
  EXPECT_TRUE(IsNull(tare_cache_describe(context.get(), nullptr), "the description"));
  EXPECT_TRUE(IsNull(tare_model_open(tare_path(nullptr), nullptr, 0, &opened), "the path"));
  EXPECT_TRUE(IsNull(tare_model_open(tare_memory(nullptr, 8), nullptr, 0, &opened), "the memory"));
  EXPECT_TRUE(IsNull(tare_model_open(file, nullptr, 1, &opened), "data files"));
  EXPECT_TRUE(IsNull(tare_session_resize(session.get(), nullptr, 1), "shapes"));
  EXPECT_TRUE(IsNull(tare_session_run(session.get(), nullptr, 1, nullptr, 0), "inputs"));
  EXPECT_TRUE(IsNull(tare_session_run(session.get(), nullptr, 0, nullptr, 1), "outputs"));
}

TEST_F(ArgumentsTest, NumbersOutOfRangeAreRefused) {
  Context context = Cached();
  EXPECT_TRUE(Fails(Context::Create({.threads = SIZE_MAX}), TARE_BAD_ARGUMENT, "past the limit of 1024"));
  EXPECT_TRUE(Fails(Context::Create({.cache = tare_memory("", 0)}), TARE_BAD_ARGUMENT, "a cache must be"));
  EXPECT_TRUE(Fails(Context::Create({.cache = tare_descriptor(-1, 8, 0)}), TARE_BAD_ARGUMENT, "a whole file"));
  EXPECT_TRUE(Fails(Model::Open(tare_file{}), TARE_BAD_ARGUMENT, "a file must be"));
  for (int engine : {-1, 3}) {
    EXPECT_TRUE(Fails(Session::Open(context, model, {.engine = tare_engine(engine)}), TARE_BAD_ARGUMENT, "no engine"));
  }
}

TEST_F(ArgumentsTest, FailedCallLeavesANullHandle) {
  tare_model* opened = model.get();
  EXPECT_EQ(tare_model_open(tare_path(""), nullptr, 0, &opened), TARE_IO_ERROR);
  EXPECT_EQ(opened, nullptr);
}

TEST_F(ArgumentsTest, EachThreadHasItsOwnLastErrorOfBoundedLength) {
  EXPECT_TRUE(Fails(Model::Open(std::string(10000, 'x')), TARE_IO_ERROR, "cannot open xxx"));
  std::thread([] {
    EXPECT_STREQ(tare_last_error(), "");
    EXPECT_TRUE(IsNull(tare_cache_clear(nullptr), "the context"));
  }).join();
  EXPECT_THAT(tare_last_error(), HasSubstr("cannot open xxx"));
}

TEST_F(ArgumentsTest, OlderStructGetsDefaultsForWhatItLacks) {
  const tare_context_options options{
      .struct_size = offsetof(tare_context_options, log), .threads = 3, .cache = tare_memory("not read", 1)};
  tare_context* context = nullptr;
  ASSERT_EQ(tare_context_create(&options, &context), TARE_OK);
  EXPECT_EQ(Context(context).threads(), 3);
}

TEST_F(ArgumentsTest, NewerStructIsTakenUnlessItSetsWhatIsUnknown) {
  struct {
    tare_context_options known;
    uint64_t added;
  } options{{.struct_size = sizeof(options), .threads = 2}, 0};
  tare_context* context = nullptr;
  ASSERT_EQ(tare_context_create(&options.known, &context), TARE_OK);
  EXPECT_EQ(Context(context).threads(), 2);
  options.added = 1;
  EXPECT_TRUE(Fails(tare_context_create(&options.known, &context), TARE_UNSUPPORTED, "sets a field"));
}

TEST_F(ArgumentsTest, StructSizeMustBeSet) {
  tare_context* context = nullptr;
  for (size_t size : {size_t{0}, size_t{9}, SIZE_MAX - 7}) {
    const tare_context_options options{.struct_size = size};
    EXPECT_TRUE(Fails(tare_context_create(&options, &context), TARE_BAD_ARGUMENT, "sizeof(tare_context_options)"));
  }
}

TEST_F(ArgumentsTest, OlderResultIsNotWrittenPastItsEnd) {
  Launch();
  tare_cache_info info{.struct_size = offsetof(tare_cache_info, entry_bytes), .entry_bytes = 77};
  ASSERT_EQ(tare_cache_describe(Cached().get(), &info), TARE_OK);
  EXPECT_EQ(info.entries, entries);
  EXPECT_EQ(info.entry_bytes, 77);
}

TEST(Version, HasThreeNumbers) { EXPECT_THAT(tare_version(), MatchesRegex("[0-9]+\\.[0-9]+\\.[0-9]+")); }

// Built apps hold these numbers. A struct that may grow is pinned by the last field that it was released with.
#if UINTPTR_MAX == UINT64_MAX
static_assert(sizeof(tare_file) == 32 && sizeof(tare_shape) == 56 && sizeof(tare_window) == 40);
static_assert(sizeof(tare_input) == 16 && sizeof(tare_output) == 16);
static_assert(offsetof(tare_context_options, cache_max_bytes) == 72);
static_assert(offsetof(tare_session_options, progress_user) == 40);
static_assert(offsetof(tare_cache_info, entry_bytes) == 24);
static_assert(offsetof(tare_port, zero_point) == 188);
static_assert(offsetof(tare_stats, fallback_reason) == 64);
static_assert(offsetof(tare_audit_row, mapped) == 65);
static_assert(offsetof(tare_timing, nanoseconds) == 16);
static_assert(offsetof(tare_tensor, scales) == 120);
static_assert(offsetof(tare_node, after) == 288);
#endif

}  // namespace
}  // namespace tare::test
