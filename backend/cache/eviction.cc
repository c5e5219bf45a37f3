#include "backend/cache/eviction.h"

#include <algorithm>
#include <unordered_set>

namespace tare::cache {

bool IsMostlyStale(std::span<const Slot> slots, uint64_t file_size) {
  std::unordered_set<uint64_t> families;
  uint64_t needed = kCostOfFile;
  for (const Slot& slot : slots) {
    if (families.insert(slot.family).second) needed += CostOfEntry(slot.size);
  }
  return file_size / 5 > needed / 2;
}

std::vector<Candidate> ChooseSurvivors(std::vector<Candidate> candidates, const Budget& budget) {
  std::ranges::sort(candidates, std::greater(),
                    [](const Candidate& c) { return std::pair(c.last_use, c.slot.offset); });
  std::vector<Candidate> survivors;
  std::unordered_set<uint64_t> families;
  uint64_t total = kCostOfFile;
  for (const Candidate& candidate : candidates) {
    if (!families.insert(candidate.slot.family).second) continue;
    total += CostOfEntry(candidate.slot.size);
    if (total > (candidate.last_use >= budget.recent_since ? budget.max_bytes : budget.max_bytes / 4 * 3)) break;
    survivors.push_back(candidate);
  }
  std::ranges::sort(survivors, {}, [](const Candidate& c) { return c.slot.offset; });
  return survivors;
}

}  // namespace tare::cache
