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
// Two packers that alternate on one file stay below the threshold.
bool IsMostlyStale(std::span<const Slot> slots, uint64_t file_size);

using KeySet = std::unordered_set<Digest, Digest::Hash>;

// How large a compacted file may be.
struct Budget {
  uint64_t max_bytes = kUnlimited;
  // Entries that are not in use fill it only this far, which puts off the next compaction.
  uint64_t max_bytes_with_idle = kUnlimited;
  KeySet in_use;
};

struct Candidate {
  Slot slot;
  uint64_t last_use = 0;
};

// A last use after `now` was recorded before the clock was set back, so it is really older than all the others. Gives
// such entries the earliest times, and keeps their order.
void CorrectFutureUses(std::span<Candidate> candidates, uint64_t now);

// The entries to keep, in file order: those in use and then the most recently used, while they fit the budget and
// `room`. Of entries with the same base key, only one is kept.
std::vector<Candidate> ChooseSurvivors(std::vector<Candidate> candidates, const Budget& budget,
                                       uint64_t room = kUnlimited);

}  // namespace tare::cache
