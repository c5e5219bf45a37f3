#include "runtime/threads.h"

#include <algorithm>
#include <functional>
#include <set>
#include <system_error>
#include <thread>

namespace tare {
namespace {

using platform::Processor;

// Leaves out the slowest class of cores, unless there is no other. A phone's middle cores count as fast.
void DropEfficiencyCores(std::vector<Processor>& processors) {
  const size_t efficiency_cores = std::ranges::count(processors, true, &Processor::is_efficiency_core);
  if (efficiency_cores != 0 && efficiency_cores != processors.size()) {
    std::erase_if(processors, std::mem_fn(&Processor::is_efficiency_core));
    return;
  }
  const uint64_t slowest = std::ranges::min(processors, {}, &Processor::speed).speed;
  const uint64_t fastest = std::ranges::max(processors, {}, &Processor::speed).speed;
  // Cores of one design may differ a little in their top speed. Where all cores are big, the slower ones are rated at
  // about three quarters of the fastest.
  std::erase_if(processors, [&](const Processor& processor) {
    return processor.speed * 10 <= slowest * 11 && processor.speed * 10 < fastest * 7;
  });
}

}  // namespace

ThreadPlan PlanThreads(std::span<const Processor> processors, size_t wanted) {
  const auto allowed_of = [](std::vector<Processor> some) {
    std::erase_if(some, [](const Processor& processor) { return !processor.allowed; });
    return some;
  };
  std::vector<Processor> machine(processors.begin(), processors.end());
  const std::vector<Processor> allowed = allowed_of(machine);
  if (allowed.empty()) return {std::max<size_t>(wanted, 1)};
  DropEfficiencyCores(machine);
  std::vector<Processor> chosen = allowed_of(machine);
  if (chosen.empty()) chosen = allowed;

  std::set<uint32_t> cores;
  for (const Processor& processor : chosen) cores.insert(processor.core);
  ThreadPlan plan{wanted != 0 ? wanted : std::min(cores.size(), kMaxThreads)};
  if (chosen.size() < allowed.size() && plan.threads <= chosen.size()) {
    for (const Processor& processor : chosen) plan.processors.push_back(processor.id);
  }
  return plan;
}

size_t DefaultThreadCount() { return PlanThreads(platform::Processors()).threads; }

Result<ThreadPool> StartThreads(size_t wanted) {
  if (wanted > kMaxThreads) return BadArgument(wanted, " threads are past the limit of ", kMaxThreads);
  if (wanted == 1) return ThreadPool();
  const ThreadPlan plan = PlanThreads(platform::Processors(), wanted);
  if (plan.threads == 1) return ThreadPool();
  ThreadPool pool;
  try {
    // Workers inherit the mask of the thread that starts them, and the caller's is not ours to change.
    std::thread([&] {
      if (!plan.processors.empty()) platform::ConfineThread(plan.processors);
      pool = MakeThreadPool(plan.threads);
    }).join();
  } catch (const std::system_error&) {
    // As if a worker had failed to start.
  }
  if (pool != nullptr) return pool;
  return Status(Code::kOutOfMemory, Concat("cannot start ", plan.threads,
                                           " threads: the process is at its limit of "
                                           "memory or of threads; ask for fewer"));
}

}  // namespace tare
