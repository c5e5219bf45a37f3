// The public API in a process that forks, or has its files changed under it.

#include <filesystem>
#include <optional>

#include "tests/runtime/support.h"
#include "tests/support/children.h"

namespace tare::test {
namespace {

namespace fs = std::filesystem;

using StressTest = ApiTest;

TEST_F(StressTest, AForkedChildLoadsRunsAndClosesJustAfterAColdLoad) {
  for (const auto& [threads, loads] : {std::pair(1U, false), {1U, true}, {2U, false}, {2U, true}}) {
    fs::remove(cache_path);
    std::optional<Context> context = Cached({.threads = threads});
    std::optional<Session> session = Ok(Session::Open(*context, model));
    const Floats expected = RunChecked(*session);
    const pid_t child = Spawn([&, loads_again = loads] {
      if (loads_again) {
        session.reset();
        session = Ok(Session::Open(*context, model));
      }
      const bool is_right = RunChecked(*session) == expected;
      session.reset();
      context.reset();
      return is_right;
    });
    EXPECT_EQ(Await(child), 0) << threads << " " << loads;
    EXPECT_EQ(tare_cache_verify(context->get()), TARE_OK);
    EXPECT_EQ(Launch().misses, 0);
  }
}

TEST_F(StressTest, AModelChangedInPlaceIsAnErrorAndItsSessionsRunOn) {
  const std::string path = folder / "model";
  Context context = Cached();
  for (const std::string& original :
       {model_path, CaseFile("../formats/version1.tare"), CaseFile("../programs/t5/model.pte")}) {
    const std::string bytes = ReadFile(original);
    for (const std::string& changed :
         {std::string(), bytes.substr(0, bytes.size() / 2), std::string(bytes.size(), '\xff'), bytes + "more",
          ReadFile(CaseFile("gated_qc8/model.pte"))}) {
      WriteFile(path, bytes);
      fs::last_write_time(path, fs::last_write_time(path) - std::chrono::minutes(1));  // as if installed earlier
      const Model opened = Ok(Model::Open(path));
      const tare_session_options options{.method = tare_model_method(opened.get(), 0)};
      Session running = Ok(Session::Open(context, opened, options));
      WriteFile(path, changed);
      EXPECT_TRUE(Fails(Session::Open(context, opened, options), TARE_IO_ERROR, "has changed since it was opened"));
      if (original == model_path) RunChecked(running);
    }
  }
}

TEST_F(StressTest, AModelChangedWithItsSizeAndTimeKeptIsStillCaught) {
  const std::string path = folder / "model", bytes = ReadFile(model_path);
  WriteFile(path, bytes);
  const auto time = fs::last_write_time(path);
  const Model opened = Ok(Model::Open(path));
  WriteFile(path, std::string(bytes.size(), '\x7f'));
  fs::last_write_time(path, time);
  Context context = Cached();
  EXPECT_FALSE(Session::Open(context, opened));
}

TEST_F(StressTest, AModelCutDuringItsLoadIsAnError) {
  std::string path = folder / "model";
  WriteFile(path, ReadFile(model_path));
  const auto cut = [](void* user, uint64_t, uint64_t) {
    return fs::resize_file(*static_cast<std::string*>(user), 0), true;
  };
  Context context = Cached();
  EXPECT_TRUE(Fails(Session::Open(context, Ok(Model::Open(path)), {.progress = cut, .progress_user = &path}),
                    TARE_IO_ERROR, "has changed since it was opened"));
}

TEST_F(StressTest, AModelReplacedByRenamingLoadsAsItWas) {
  const std::string path = folder / "model";
  WriteFile(path, ReadFile(model_path));
  const Model opened = Ok(Model::Open(path));
  WriteFile(folder / "update", "something else");
  fs::rename(folder / "update", path);
  Context context = Cached();
  Session session = Ok(Session::Open(context, opened));
  RunChecked(session);
}

TEST_F(StressTest, FillingTakesAProgramWithConstantMethods) {
  const Model program = Ok(Model::Open(CaseFile("../programs/ops_scalars/model.pte")));
  EXPECT_EQ(tare_cache_fill(Cached().get(), program.get(), nullptr), TARE_OK) << tare_last_error();
  Context context = Cached();
  for (const char* method : {"get_integer", "get_float", "get_bool", "get_list", "get_tensor"}) {
    const Session session = Ok(Session::Open(context, program, {.method = method}));
    EXPECT_EQ(tare_session_stats(session.get())->misses, 0) << method;
  }
}

}  // namespace
}  // namespace tare::test
