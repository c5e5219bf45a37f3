#include "backend/cache/eviction.h"

#include <algorithm>
#include <tuple>
#include <unordered_set>

namespace tare::cache {

bool IsMostlyStale(std::span<const Slot> slots, uint64_t file_size) {
  std::unordered_set<uint64_t> base_keys;
  uint64_t needed = kCostOfFile;
  for (const Slot& slot : slots) {
    if (base_keys.insert(slot.base_key).second) needed += CostOfEntry(slot.size);
  }
  // Below a half, so that two packers can alternate on one file without evicting each other's entries.
  constexpr double kLeastNeededShare = 0.4;
  return static_cast<double>(needed) < kLeastNeededShare * static_cast<double>(file_size);
}

void CorrectFutureUses(std::span<Candidate> candidates, uint64_t now) {
  constexpr uint64_t kRoutineAdjustment = 10'000'000;  // microseconds by which a clock may be set back in normal use
  uint64_t earliest = now;
  std::vector<Candidate*> ahead;
  for (Candidate& candidate : candidates) {
    earliest = std::min(earliest, candidate.last_use);
    if (candidate.last_use > now + kRoutineAdjustment) ahead.push_back(&candidate);
  }
  std::ranges::sort(ahead, std::greater(), &Candidate::last_use);
  for (Candidate* candidate : ahead) {
    if (earliest > 0) --earliest;
    candidate->last_use = earliest;
  }
}

std::vector<Candidate> ChooseSurvivors(std::vector<Candidate> candidates, const Budget& budget, uint64_t room) {
  const auto is_in_use = [&](const Candidate& c) { return budget.in_use.contains(c.slot.key); };
  std::ranges::sort(candidates, std::greater(),
                    [&](const Candidate& c) { return std::tuple(is_in_use(c), c.last_use, c.slot.offset); });
  std::vector<Candidate> survivors;
  std::unordered_set<uint64_t> base_keys;
  uint64_t total = kCostOfFile;
  for (const Candidate& candidate : candidates) {
    if (!base_keys.insert(candidate.slot.base_key).second) continue;
    total += CostOfEntry(candidate.slot.size);
    if (total > std::min(budget.max_bytes, room) || (total > budget.max_bytes_with_idle && !is_in_use(candidate)))
      break;
    survivors.push_back(candidate);
  }
  std::ranges::sort(survivors, {}, [](const Candidate& c) { return c.slot.offset; });
  return survivors;
}

}  // namespace tare::cache
