#pragma once

#include <limits>
#include <span>
#include <unordered_set>
#include <vector>

#include "backend/cache/format.h"

namespace tare::cache {

inline constexpr uint64_t kUnlimited = std::numeric_limits<uint64_t>::max();

// What an entry adds to a compacted file, and the size of such a file with none.
constexpr uint64_t CostOfEntry(uint64_t size) { return RecordSize(size) + sizeof(Slot); }
inline constexpr uint64_t kCostOfFile = kHeaderSize + RecordSize(0) + kAlignment;

// Whether most of a file is replaced records, or entries that a later packer has packed again.
// Two packers that take turns on one file stay below the threshold.
bool IsMostlyStale(std::span<const Slot> slots, uint64_t file_size);

struct Budget {
  uint64_t max_bytes = kUnlimited;
  // Entries last used before this time get only three quarters of the budget, to put off the next compaction.
  uint64_t recent_since = 0;
  std::unordered_set<Digest, Digest::Hash> in_use;  // these count as used just now
};

struct Candidate {
  Slot slot;
  uint64_t last_use = 0;
};

// The most recently used entries that fit, at most one of each family, in file order.
std::vector<Candidate> ChooseSurvivors(std::vector<Candidate> candidates, const Budget& budget);

}  // namespace tare::cache
