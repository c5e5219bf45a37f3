// Compacting a cache file. Other processes may have any entry mapped, so nothing is moved in place: what is kept goes
// into a new file. The lock is held to name that file and to publish it, and not while it is written.

#include <thread>

#include "backend/cache/append_lock.h"
#include "backend/cache/cache_file.h"

namespace tare::cache {
namespace {

// Stops early if another process has begun a compaction of its own.
Status CopySurvivors(const File& from, std::span<const Candidate> survivors, Replacement& to) {
  for (const Candidate& survivor : survivors) {
    if (to.is_superseded()) return {};
    TARE_TRY(to.Copy(from, survivor.slot, survivor.last_use));
  }
  return to.Seal();
}

}  // namespace

bool CacheFile::IsOver(uint64_t max_file_size) {
  const MutexLock guard(mutex_);
  const uint64_t repair_size = catalog_.needs_index() ? RecordSize(catalog_.Slots().size() * sizeof(Slot)) : 0;
  return catalog_.file_size() + repair_size > std::max(max_file_size, kCostOfFile);
}

Result<bool> CacheFile::IsStale() {
  TARE_ASSIGN(const Snapshot snapshot, TakeSnapshot());
  return IsMostlyStale(snapshot.slots, snapshot.file_size);
}

Result<std::unique_ptr<Replacement>> CacheFile::BeginReplacement() {
  const MutexLock guard(mutex_);
  TARE_ASSIGN(const AppendLock lock, Lock());
  return Replacement::Begin(*file_system_, *file_, path_);
}

std::vector<Candidate> CacheFile::ListCandidates(const Snapshot& snapshot, const Budget& budget) const {
  const UseLog uses(*file_system_, *snapshot.file, path_, FileSystem::Mode::kRead);
  std::vector<Candidate> candidates;
  for (const Slot& slot : snapshot.slots) {
    const std::optional<RecordHeader> header = ReadEntryHeader(*snapshot.file, slot);
    if (header) candidates.push_back({slot, budget.in_use.contains(slot.key) ? UseLog::Now() : uses.LastUse(*header)});
  }
  CorrectFutureUses(candidates, UseLog::Now());
  return candidates;
}

Result<bool> CacheFile::Compact(const Budget& budget, WithoutRoom without_room) {
  if (!can_compact()) return Unsupported("a cache given as a descriptor cannot be compacted");
  TARE_ASSIGN(const std::unique_ptr<Replacement> replacement, BeginReplacement());
  TARE_ASSIGN(const Snapshot snapshot, TakeSnapshot());
  const std::vector<Candidate> candidates = ListCandidates(snapshot, budget);

  constexpr uint64_t kUsableEighths = 7;  // of the free space: other programs need the disk too
  uint64_t room = free_bytes() / 8 * kUsableEighths;
  std::vector<Candidate> survivors = ChooseSurvivors(candidates, budget, room);
  const bool may_keep_less = without_room == WithoutRoom::kKeepLess;
  if (!may_keep_less && survivors.size() < ChooseSurvivors(candidates, budget).size()) return false;
  uint64_t max_size_with_arrivals = std::min(budget.max_bytes, room);
  // A quota, or another writer, may leave less room than the disk said.
  for (Status copied; !(copied = CopySurvivors(*snapshot.file, survivors, *replacement)).ok();) {
    if (copied.code() != Code::kIo) return copied;
    if (!may_keep_less) return false;
    room = replacement->size() / 2;
    max_size_with_arrivals = 0;
    TARE_TRY(replacement->Clear());
    if (survivors.empty()) break;
    survivors = ChooseSurvivors(candidates, budget, room);
  }

  if (Status published = Publish(*replacement, snapshot, max_size_with_arrivals); !published.ok()) {
    if (published.code() != Code::kCancelled) return published;
    return AwaitOtherCompaction();
  }
  TARE_TRY(file_system_->SyncName(path_));
  return true;
}

// Fails with kCancelled if the replacement was superseded.
Status CacheFile::Publish(Replacement& replacement, const Snapshot& snapshot, uint64_t max_size_with_arrivals) {
  const MutexLock guard(mutex_);
  TARE_ASSIGN(const AppendLock lock, Lock());
  if (replacement.is_superseded()) return {Code::kCancelled, {}};
  if (file_ != snapshot.file) return {};  // deleted meanwhile, which is compact enough
  for (const Slot& slot : catalog_.Slots()) {
    if (slot.offset < snapshot.records_end || replacement.size() + RecordSize(slot.size) > max_size_with_arrivals)
      continue;
    if (!replacement.Copy(*file_, slot, UseLog::Now()).ok()) break;  // the next load packs the rest again
  }
  TARE_TRY(replacement.Publish());
  (void)file_system_->Remove(UseLog::PathBeside(path_));  // its times are in the new records
  return Reopen();
}

// Waits for the other process's compaction, and then reports that ours did not happen. The wait is worth it because
// that compaction makes room for our entries too.
Status CacheFile::AwaitOtherCompaction() const {
  const auto deadline = std::chrono::steady_clock::now() + lock_wait_;
  while (file_system_->Identify(Replacement::PathBeside(path_)).ok() && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return IoError("another process is compacting ", path_);
}

}  // namespace tare::cache
