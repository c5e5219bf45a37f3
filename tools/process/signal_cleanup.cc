#include "tools/process/signal_cleanup.h"

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>

#include "tools/process/cancel_on_signal.h"

namespace tare::tools {
namespace {

constexpr int kNotHolding = -1;

// Outlives its SignalCleanup, since a handler may still be running on another thread.
std::atomic<const std::vector<std::string>*> watched_paths = nullptr;
std::atomic<int> held_signal = kNotHolding;  // 0 while holding and none has come
std::atomic<pid_t> watching_process = 0;     // a forked child inherits the handler, but not the files
std::atomic<pid_t> watched_child = 0;
std::array<struct sigaction, kEndingSignals.size()> earlier_actions;

bool RemoveWatchedPaths() {
  const std::vector<std::string>* paths = watched_paths;
  if (paths == nullptr) return true;
  bool all_gone = true;
  for (const std::string& path : *paths) {
    all_gone &= unlink(path.c_str()) == 0 || errno == ENOENT || rmdir(path.c_str()) == 0;
  }
  return all_gone;
}

void CleanUpAndDie(int number) {
  if (watching_process == getpid()) {
    if (int held = 0; held_signal.compare_exchange_strong(held, number) || held != kNotHolding) return;
    if (const pid_t child = watched_child; child > 0 && kill(child, SIGKILL) == 0) waitpid(child, nullptr, 0);
    // Other threads run on, and may put a file back before its folder goes.
    for (int attempt = 0; attempt < 8 && !RemoveWatchedPaths();) ++attempt;
  }
  std::signal(number, SIG_DFL);
  std::raise(number);
}

void StopHoldingSignals() {
  if (const int held = held_signal.exchange(kNotHolding); held > 0) std::raise(held);
}

}  // namespace

SignalCleanup::SignalCleanup() {
  held_signal = 0;
  delete watched_paths.exchange(nullptr);
  watching_process = getpid();
  struct sigaction action {};
  action.sa_handler = CleanUpAndDie;
  action.sa_flags = SA_RESTART;
  sigfillset(&action.sa_mask);
  for (size_t i = 0; i < kEndingSignals.size(); ++i) {
    sigaction(kEndingSignals[i], nullptr, &earlier_actions[i]);
    if (earlier_actions[i].sa_handler == SIG_DFL) sigaction(kEndingSignals[i], &action, nullptr);
  }
}

SignalCleanup::~SignalCleanup() {
  for (size_t i = 0; i < kEndingSignals.size(); ++i) sigaction(kEndingSignals[i], &earlier_actions[i], nullptr);
  StopHoldingSignals();
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): it needs the handlers that the object installs
void SignalCleanup::Watch(std::vector<std::string> paths) {
  watched_paths = new std::vector<std::string>(std::move(paths));
  StopHoldingSignals();
}

void SignalCleanup::SetChild(pid_t child) { watched_child = child; }

}  // namespace tare::tools
