// Checking entries before they are asked for. ExecuTorch loads a model's payloads one by one on one thread, each with
// an entry or two, and in the order in which they were stored.

#include "backend/cache/cache_file.h"

#include <utility>

namespace tare::cache {
namespace {

constexpr uint64_t kReadAheadBytes = 32 << 20;
// An entry stored this long before or after its neighbour is taken for another model's.
constexpr uint64_t kSameLoadMicroseconds = 2'000'000;
// A checksum that was verified ahead is trusted only this long: by the load under way, and not by a later one.
constexpr std::chrono::seconds kCheckLifetime(2);

}  // namespace

bool CacheFile::FollowFind(const Slot& slot, const RecordHeader& header) {
  const bool keeps_going = slot.offset < ahead_.next && slot.end() + kReadAheadBytes > ahead_.found_end;
  if (!keeps_going) ahead_ = {.next = slot.end(), .stored_at = header.used_at};
  ahead_.found_end = std::max(ahead_.found_end, slot.end());
  const auto checked = ahead_.intact.extract(slot.offset);
  return checked && std::chrono::steady_clock::now() - checked.mapped() < kCheckLifetime;
}

bool CacheFile::IsReadAheadDue() {
  const MutexLock guard(mutex_);
  return ahead_.found_end != 0 && !ahead_.has_ended && ahead_.next < ahead_.found_end + kReadAheadBytes / 2;
}

void CacheFile::ReadAhead() {
  MutexLock guard(mutex_);
  while (!ahead_.has_ended && ahead_.next < ahead_.found_end + kReadAheadBytes) {
    const std::optional<RecordHeader> header = ReadRecordHeader(*file_, ahead_.next);
    const Slot slot{.offset = ahead_.next, .size = header ? header->size : 0};
    ahead_.has_ended =
        !header || slot.size > kReadAheadBytes || slot.end() > std::min(catalog_.synced_size(), catalog_.file_size());
    if (ahead_.has_ended) return;
    ahead_.next = slot.end();
    if (header->kind != RecordKind::kEntry) continue;
    const auto [earlier, later] = std::minmax({header->used_at, std::exchange(ahead_.stored_at, header->used_at)});
    ahead_.has_ended = later - earlier > kSameLoadMicroseconds;
    const Result<SharedBytes> payload = MapPayload(slot);
    if (ahead_.has_ended || !payload.ok()) return;

    const std::shared_ptr<File> file = file_;
    guard.Unlock();
    const bool is_intact = ChecksumOf(payload->bytes) == header->payload_checksum;
    guard.Lock();
    if (is_intact && file == file_) ahead_.intact[slot.offset] = std::chrono::steady_clock::now();
  }
}

}  // namespace tare::cache
