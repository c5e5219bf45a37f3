// A context's threads, as the kernel sees them.

#include <sched.h>
#include <sys/wait.h>

#include <filesystem>
#include <set>
#include <thread>

#include "tests/runtime/support.h"

namespace tare::test {
namespace {

using Threads = std::set<std::string>;  // their folders in /proc

// Gives up only after far longer than any machine needs.
template <typename Condition>
bool Eventually(const Condition& holds) {
  for (int attempt = 0; attempt < 6000 && !holds(); ++attempt)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  return holds();
}

class WorkersTest : public ApiTest {
 protected:
  // A sanitizer starts a thread of its own along with the first.
  WorkersTest() {
    std::thread([] {}).join();
    earlier_ = Workers();
  }

  Threads Workers() const {
    Threads threads;
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
      if (!earlier_.contains(task.path())) threads.insert(task.path());
    }
    return threads;
  }
  // A thread is still listed for a moment after it has been joined.
  bool HasWorkers(size_t count) const {
    return Eventually([&] { return Workers().size() == count; });
  }
  bool AllAsleep() const {
    return std::ranges::all_of(Workers(), [](const std::string& thread) {
      return ReadFile(thread + "/status").find("State:\tS") != std::string::npos;
    });
  }
  // Each line counts a thread's context switches, so a thread that polls changes it.
  std::string Wakeups() const {
    std::string counts;
    for (const std::string& thread : Workers()) {
      const std::string status = ReadFile(thread + "/status");
      counts += status.substr(status.find("voluntary_ctxt_switches"));
    }
    return counts;
  }

 private:
  Threads earlier_;
};

TEST_F(WorkersTest, SessionsShareThemAndTheLastEndsThem) {
  Context context = Ok(Context::Create({.threads = 3}));
  Session first = Ok(Session::Open(context, model));
  Session second = Ok(Session::Open(context, model));
  EXPECT_EQ(RunChecked(first), RunChecked(second));
  context = Context();
  first = Session();
  EXPECT_TRUE(HasWorkers(2));
  second = Session();
  EXPECT_TRUE(HasWorkers(0));
}

TEST_F(WorkersTest, IdleOnesSleepAndDoNotPoll) {
  Context context = Ok(Context::Create({.threads = 3}));
  Session session = Ok(Session::Open(context, model));
  ASSERT_TRUE(HasWorkers(2));
  for (int run = 0; run < 3; ++run) {
    RunChecked(session);
    EXPECT_TRUE(Eventually([&] {
      const std::string before = Wakeups();
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      return AllAsleep() && Wakeups() == before;
    }));
  }
}

TEST_F(WorkersTest, AForkedChildRunsLoadsAndClosesWithoutThem) {
  Context context = Ok(Context::Create({.threads = 3}));
  Session session = Ok(Session::Open(context, model));
  const Floats many_rows(size_t{40} * 64, 0.5F);
  const Floats expected = RunOnce(session, many_rows);
  const auto in_child = [&] {
    Session own = Ok(Session::Open(context, model));
    const bool is_right = RunOnce(session, many_rows) == expected && RunOnce(own, many_rows) == expected;
    own = Session();
    session = Session();
    context = Context();
    return is_right;
  };
  const pid_t child = fork();
  if (child == 0) std::_Exit(in_child() ? 0 : 1);
  int status = -1;
  EXPECT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(RunOnce(session, many_rows), expected);
}

TEST_F(WorkersTest, DefaultCountKeepsToTheAffinityMaskAndLeavesItAlone) {
  cpu_set_t original;
  ASSERT_EQ(sched_getaffinity(0, sizeof(original), &original), 0);
  const size_t threads = Ok(Context::Create()).threads();
  EXPECT_TRUE(threads >= 1 && threads <= static_cast<size_t>(CPU_COUNT(&original))) << threads;
  cpu_set_t mask;
  ASSERT_EQ(sched_getaffinity(0, sizeof(mask), &mask), 0);
  EXPECT_TRUE(CPU_EQUAL(&mask, &original));

  CPU_ZERO(&mask);
  CPU_SET(sched_getcpu(), &mask);
  ASSERT_EQ(sched_setaffinity(0, sizeof(mask), &mask), 0);
  const Context confined = Ok(Context::Create());
  ASSERT_EQ(sched_setaffinity(0, sizeof(original), &original), 0);
  EXPECT_EQ(confined.threads(), 1);
  EXPECT_TRUE(HasWorkers(0));
}

}  // namespace
}  // namespace tare::test
