#include "runtime/platform.h"

#include <cpuinfo.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <thread>

#include "backend/base/descriptor.h"
#include "backend/base/text.h"

#if defined(__linux__)
#include <dlfcn.h>
#include <malloc.h>
#include <sched.h>
#elif defined(__APPLE__)
#include <malloc/malloc.h>
#include <sys/sysctl.h>
#endif

namespace tare::platform {
namespace {

std::vector<Processor> EqualProcessors(uint32_t count) {
  std::vector<Processor> processors(std::max(count, 1U));
  for (uint32_t id = 0; id < processors.size(); ++id) processors[id] = {.id = id, .core = id};
  return processors;
}

}  // namespace

#if defined(__linux__)

namespace {

using TextFile = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

TextFile OpenText(const std::string& path) {
  const int descriptor = OpenDescriptor(path.c_str(), O_RDONLY);
  TextFile file(descriptor >= 0 ? fdopen(descriptor, "r") : nullptr, std::fclose);
  if (descriptor >= 0 && file == nullptr) close(descriptor);
  return file;
}

// The number that one of a processor's files begins with, or 0.
uint64_t ReadFact(const std::string& devices, uint32_t id, const char* name) {
  const TextFile file = OpenText(Concat(devices, "/system/cpu/cpu", id, "/", name));
  uint64_t number = 0;
  return file != nullptr && std::fscanf(file.get(), "%" SCNu64, &number) == 1 ? number : 0;
}

// Intel's hybrid processors list their efficiency cores as ranges, such as "12-19,22".
void MarkAtomCores(const std::string& devices, std::span<Processor> processors) {
  const TextFile file = OpenText(devices + "/cpu_atom/cpus");
  for (unsigned first = 0, last = 0; file != nullptr;) {
    const int numbers = std::fscanf(file.get(), "%u-%u", &first, &last);
    if (numbers < 1) return;
    for (Processor& processor : processors) {
      processor.is_efficiency_core |= processor.id >= first && processor.id <= (numbers == 2 ? last : first);
    }
    if (std::fgetc(file.get()) != ',') return;
  }
}

// In-order designs, which some phones clock as high as their big cores.
bool IsEfficiencyCore(cpuinfo_uarch design) {
  constexpr cpuinfo_uarch kEfficiencyCores[] = {cpuinfo_uarch_cortex_a7,    cpuinfo_uarch_cortex_a35,
                                                cpuinfo_uarch_cortex_a53,   cpuinfo_uarch_cortex_a55,
                                                cpuinfo_uarch_cortex_a55r0, cpuinfo_uarch_cortex_a510};
  return std::ranges::count(kEfficiencyCores, design) != 0;
}

// The scheduler's own rating is best. Either measure counts only if every processor has it.
void RateSpeeds(const std::string& devices, std::span<Processor> processors) {
  for (const char* measure : {"cpu_capacity", "cpufreq/cpuinfo_max_freq"}) {
    const auto rate = [&](Processor& processor) {
      return (processor.speed = ReadFact(devices, processor.id, measure)) != 0;
    };
    if (std::ranges::all_of(processors, rate)) return;
  }
  for (Processor& processor : processors) processor.speed = 0;
}

}  // namespace

void RateProcessors(const std::string& devices, std::span<Processor> processors) {
  MarkAtomCores(devices, processors);
  RateSpeeds(devices, processors);
}

std::vector<Processor> Processors() {
  cpu_set_t mask;
  const bool has_mask = sched_getaffinity(0, sizeof(mask), &mask) == 0;
  std::vector<Processor> processors;
  for (const cpuinfo_processor& known : cpuinfo_initialize()
                                            ? std::span(cpuinfo_get_processors(), cpuinfo_get_processors_count())
                                            : std::span<const cpuinfo_processor>()) {
    processors.push_back({.id = static_cast<uint32_t>(known.linux_id),
                          .core = known.core->processor_start,
                          .is_efficiency_core = IsEfficiencyCore(known.core->uarch)});
  }
  if (processors.empty()) processors = EqualProcessors(sysconf(_SC_NPROCESSORS_CONF));
  for (Processor& processor : processors) processor.allowed = !has_mask || CPU_ISSET(processor.id, &mask);
  RateProcessors("/sys/devices", processors);
  return processors;
}

void ConfineThread(std::span<const uint32_t> ids) {
  cpu_set_t mask;
  CPU_ZERO(&mask);
  for (uint32_t id : ids) CPU_SET(id, &mask);
  sched_setaffinity(0, sizeof(mask), &mask);
}

#else

std::vector<Processor> Processors() {
  std::vector<Processor> processors = EqualProcessors(std::thread::hardware_concurrency());
#if defined(__APPLE__)
  // These systems place threads by themselves, so only the count matters.
  uint32_t fast = 0;
  size_t size = sizeof(fast);
  if (sysctlbyname("hw.perflevel0.physicalcpu", &fast, &size, nullptr, 0) == 0) {
    for (Processor& processor : processors) processor.is_efficiency_core = processor.id >= fast;
  }
#endif
  return processors;
}

void ConfineThread(std::span<const uint32_t>) {}

#endif

void ReleaseFilePages(Bytes bytes) {
  const size_t lead = reinterpret_cast<uintptr_t>(bytes.data()) % sysconf(_SC_PAGESIZE);
  if (!bytes.empty()) madvise(const_cast<std::byte*>(bytes.data()) - lead, lead + bytes.size(), MADV_DONTNEED);
}

void ReleaseFreeHeap() {
#if defined(__GLIBC__)
  malloc_trim(0);
#elif defined(__ANDROID__)
  // Looked up, since mallopt came with API level 26. Until 28 it ignores M_PURGE.
  if (void* found = dlsym(RTLD_DEFAULT, "mallopt")) reinterpret_cast<int (*)(int, int)>(found)(M_PURGE, 0);
#elif defined(__APPLE__)
  malloc_zone_pressure_relief(nullptr, 0);
#endif
}

}  // namespace tare::platform
