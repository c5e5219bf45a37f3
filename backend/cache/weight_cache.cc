#include "backend/cache/weight_cache.h"

namespace tare {
namespace {

// Counts an entry on its way into the file, so that threads that store at once see each other's.
class PendingCost {
 public:
  PendingCost(std::atomic<uint64_t>& total, uint64_t cost) : total_(total), cost_(cost) { total_ += cost_; }
  PendingCost(const PendingCost&) = delete;
  ~PendingCost() { total_ -= cost_; }

 private:
  std::atomic<uint64_t>& total_;
  uint64_t cost_;
};

}  // namespace

WeightCache::WeightCache(const CacheOptions& options)
    : options_(options), committer_(options.commit_delay, [this] { (void)CommitFile(); }) {}

WeightCache::WeightCache(const std::string& path, const CacheOptions& options) : WeightCache(options) {
  const auto open = [&](const std::string& name) {
    const auto mode = options.create ? FileSystem::Mode::kCreatePrivate : FileSystem::Mode::kUpdate;
    return cache::CacheFile::Open(*options.file_system, name, mode, options.lock_wait);
  };
  Result<std::unique_ptr<cache::CacheFile>> file = open(path);
  if (file.status().code() == Code::kUnsupported) {
    fallback_reason_ = file.status().message();
    file = open(path + ".tare-cache");
    fallback_reason_ += file.ok() ? Concat(", so ", (*file)->path(), " is used") : ", and ";
  }
  Attach(std::move(file));
}

WeightCache::WeightCache(Result<std::unique_ptr<File>> file, const CacheOptions& options) : WeightCache(options) {
  can_compact_ = false;
  Attach(file.ok() ? cache::CacheFile::Adopt(*std::move(file), options.lock_wait) : file.status());
}

void WeightCache::Attach(Result<std::unique_ptr<cache::CacheFile>> file) {
  if (file.ok()) {
    file_ = *std::move(file);
  } else {
    fallback_reason_ += file.status().message();
  }
}

WeightCache::Entry WeightCache::Find(const Digest& key, cache::EntryUse use) {
  {
    const std::lock_guard guard(mutex_);
    if (const auto live = live_.find(key); live != live_.end()) {
      if (Entry entry = live->second.entry.lock()) return entry;
    }
  }
  if (file_ == nullptr) return nullptr;
  std::optional<CacheEntry> found = file_->Find(key, !options_.verify_weights, use);
  if (file_->needs_repair() || (can_compact_ && file_->size() > options_.max_bytes)) committer_.Request();
  return found ? Share(key, *std::move(found)) : nullptr;
}

WeightCache::Entry WeightCache::Store(const CacheKey& key, Block packed) {
  std::string reason = fallback_reason_;
  if (file_ != nullptr) {
    const PendingCost pending(pending_cost_, cache::CostOfEntry(packed.size()));
    Result<CacheEntry> stored = CatchOutOfMemory([&] { return StoreInFile(key, packed); });
    if (stored.ok()) return Share(key.digest, *std::move(stored));
    reason = stored.status().message();
  }
  return Share(key.digest, {std::move(packed).Share(), false, std::move(reason)});
}

Result<CacheEntry> WeightCache::StoreInFile(const CacheKey& key, const Block& packed) {
  if (!EntriesInUseFit()) {
    return IoError("the weights in use do not fit the cache's cap of ", options_.max_bytes, " bytes");
  }
  committer_.Request();
  // A file that can be compacted may pass its cap until the commit.
  return file_->Store(key, packed, can_compact_ ? cache::kUnlimited : options_.max_bytes);
}

WeightCache::Entry WeightCache::Share(const Digest& key, CacheEntry entry) {
  const uint64_t cost = entry.mapped ? cache::CostOfEntry(entry.data.bytes.size()) : 0;
  Entry shared = std::make_shared<const CacheEntry>(std::move(entry));
  const std::lock_guard guard(mutex_);
  if (live_.size() >= next_sweep_) ForgetUnused();
  Live& live = live_[key];
  if (Entry earlier = live.entry.lock()) return earlier;
  live = {shared, cost};
  live_cost_ += cost;
  return shared;
}

// Storing what would be evicted at once would make every launch write the file again.
bool WeightCache::EntriesInUseFit() {
  const std::lock_guard guard(mutex_);
  const auto fits = [&] { return cache::kCostOfFile + live_cost_ + pending_cost_ <= options_.max_bytes; };
  if (!fits()) ForgetUnused();
  return fits();
}

void WeightCache::ForgetUnused() {
  std::erase_if(live_, [](const auto& item) { return item.second.entry.expired(); });
  live_cost_ = 0;
  for (const auto& [key, live] : live_) live_cost_ += live.file_cost;
  next_sweep_ = 2 * live_.size() + 64;
}

std::unordered_set<Digest, Digest::Hash> WeightCache::KeysInUse() {
  const std::lock_guard guard(mutex_);
  std::unordered_set<Digest, Digest::Hash> keys;
  for (const auto& [key, live] : live_) {
    if (!live.entry.expired()) keys.insert(key);
  }
  return keys;
}

void WeightCache::StopSharing() {
  const std::lock_guard guard(mutex_);
  live_.clear();
  live_cost_ = 0;
}

Status WeightCache::RequireFile() const {
  if (file_ != nullptr) return {};
  return fallback_reason_.empty() ? BadArgument("this cache has no file") : IoError(fallback_reason_);
}

Status WeightCache::CommitFile() {
  const std::lock_guard guard(commit_mutex_);
  return CatchOutOfMemory([&] { return file_->Commit({options_.max_bytes, opened_at_, KeysInUse()}); });
}

Status WeightCache::Commit() {
  if (committer_.Cancel()) return CommitFile();
  { const std::lock_guard wait_for_running_commit(commit_mutex_); }
  // That commit may have failed, or an earlier writer died before its own.
  return file_ != nullptr && file_->needs_sync() ? CommitFile() : Status();
}

Result<CacheInfo> WeightCache::Info() {
  TARE_TRY(RequireFile());
  return file_->Describe(/*check_entries=*/false);
}

Result<CacheInfo> WeightCache::Verify() {
  TARE_TRY(RequireFile());
  return file_->Describe(/*check_entries=*/true);
}

Status WeightCache::Prune(uint64_t max_bytes) {
  TARE_TRY(RequireFile());
  const std::lock_guard guard(commit_mutex_);
  const cache::Budget budget{.max_bytes = std::min(max_bytes, options_.max_bytes), .in_use = KeysInUse()};
  StopSharing();
  return file_->Compact(budget);
}

Status WeightCache::Clear() {
  TARE_TRY(RequireFile());
  committer_.Cancel();
  const std::lock_guard guard(commit_mutex_);
  StopSharing();
  return file_->Delete();
}

}  // namespace tare
