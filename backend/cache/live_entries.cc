#include "backend/cache/live_entries.h"

namespace tare::cache {

LiveEntries::Pending::Pending(LiveEntries& live, const Digest& key, uint64_t size)
    : live_(live), key_(key), cost_(CostOfEntry(size)) {
  const MutexLock guard(live_.mutex_);
  live_.pending_.insert(key_);
  live_.pending_cost_ += cost_;
}

LiveEntries::Pending::~Pending() {
  const MutexLock guard(live_.mutex_);
  live_.pending_.erase(live_.pending_.find(key_));
  live_.pending_cost_ -= cost_;
}

LiveEntries::Entry LiveEntries::Find(const Digest& key) {
  const MutexLock guard(mutex_);
  const auto live = live_.find(key);
  return live != live_.end() ? live->second.entry.lock() : nullptr;
}

LiveEntries::Entry LiveEntries::Share(const Digest& key, CacheEntry entry) {
  const uint64_t cost = entry.mapped ? CostOfEntry(entry.data.bytes.size()) : 0;
  Entry shared = std::make_shared<const CacheEntry>(std::move(entry));
  const MutexLock guard(mutex_);
  if (live_.size() >= next_sweep_) ForgetUnused();
  Live& live = live_[key];
  if (Entry earlier = live.entry.lock()) return earlier;
  live = {shared, cost};
  live_cost_ += cost;
  return shared;
}

void LiveEntries::Clear() {
  const MutexLock guard(mutex_);
  live_.clear();
  live_cost_ = 0;
}

KeySet LiveEntries::Keys() {
  const MutexLock guard(mutex_);
  KeySet keys(pending_.begin(), pending_.end());
  for (const auto& [key, live] : live_) {
    if (!live.entry.expired()) keys.insert(key);
  }
  return keys;
}

uint64_t LiveEntries::FileCost() {
  const MutexLock guard(mutex_);
  ForgetUnused();
  return kCostOfFile + live_cost_;
}

uint64_t LiveEntries::PendingCost() {
  const MutexLock guard(mutex_);
  return pending_cost_;
}

bool LiveEntries::Fit(uint64_t max_bytes) {
  const MutexLock guard(mutex_);
  if (kCostOfFile + live_cost_ + pending_cost_ > max_bytes) ForgetUnused();
  return kCostOfFile + live_cost_ + pending_cost_ <= max_bytes;
}

void LiveEntries::ForgetUnused() {
  std::erase_if(live_, [](const auto& item) { return item.second.entry.expired(); });
  live_cost_ = 0;
  for (const auto& [key, live] : live_) live_cost_ += live.file_cost;
  next_sweep_ = 2 * live_.size() + kLeastSweepInterval;
}

}  // namespace tare::cache
