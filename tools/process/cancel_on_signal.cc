#include "tools/process/cancel_on_signal.h"

#include <atomic>

namespace tare::tools {
namespace {

std::atomic<int> postponed_signal = 0;

}  // namespace

CancelOnSignal::CancelOnSignal() {
  for (size_t i = 0; i < kEndingSignals.size(); ++i) {
    struct sigaction action {};
    action.sa_handler = [](int number) { postponed_signal = number; };
    // Only Ctrl-C is a person's asking twice: a closed pipe signals at each write.
    action.sa_flags = static_cast<int>(SA_RESTART | (kEndingSignals[i] == SIGINT ? SA_RESETHAND : 0));
    sigaction(kEndingSignals[i], nullptr, &earlier_actions_[i]);
    if (earlier_actions_[i].sa_handler == SIG_DFL) sigaction(kEndingSignals[i], &action, nullptr);
  }
}

CancelOnSignal::~CancelOnSignal() {
  for (size_t i = 0; i < kEndingSignals.size(); ++i) sigaction(kEndingSignals[i], &earlier_actions_[i], nullptr);
  if (const int number = postponed_signal.exchange(0); number != 0) std::raise(number);
}

bool CancelOnSignal::has_come() { return postponed_signal != 0; }

}  // namespace tare::tools
