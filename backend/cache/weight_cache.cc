#include "backend/cache/weight_cache.h"

#include "backend/cache/process_cache.h"

namespace tare {

WeightCache::WeightCache(const CacheOptions& options) : options_(options) {
  Start(std::unique_ptr<cache::CacheFile>());
}

WeightCache::WeightCache(const std::string& path, const CacheOptions& options) : options_(options), path_(path) {
  if (options.create_on_demand && !options.file_system->Identify(path).ok()) return;
  Result<std::unique_ptr<cache::CacheFile>> file = OpenFile();
  if (file.status().code() == Code::kUnsupported) {
    fallback_reason_ = file.status().message();
    path_ += ".tare-cache";
    file = OpenFile();
    fallback_reason_ += file.ok() ? Concat(", so ", (*file)->path(), " is used") : ", and ";
  }
  path_ = file.ok() ? (*file)->path() : "";
  Start(std::move(file));
}

WeightCache::WeightCache(Result<std::unique_ptr<File>> file, const CacheOptions& options) : options_(options) {
  const Status opened = file.status();
  if (opened.ok()) adopted_ = *std::move(file);
  Start(opened.ok() ? OpenFile() : opened);
}

WeightCache::~WeightCache() {
  if (open_ != nullptr && !open_.load()->is_inherited()) delete open_.load();
}

Result<std::unique_ptr<cache::CacheFile>> WeightCache::OpenFile() const {
  if (adopted_ != nullptr) return cache::CacheFile::Adopt(adopted_, options_.lock_wait);
  const auto mode = options_.create ? FileSystem::Mode::kCreatePrivate : FileSystem::Mode::kUpdate;
  return cache::CacheFile::Open(*options_.file_system, path_, mode, options_.lock_wait);
}

void WeightCache::Start(Result<std::unique_ptr<cache::CacheFile>> file) {
  fallback_reason_ += file.status().message();
  if (!file.ok()) adopted_.reset();
  open_ = new cache::ProcessCache(options_, file.ok() ? *std::move(file) : nullptr, fallback_reason_);
}

cache::ProcessCache& WeightCache::InThisProcess() {
  cache::ProcessCache* known = open_;
  if (known != nullptr && !known->is_inherited()) return *known;
  Result<std::unique_ptr<cache::CacheFile>> file = std::unique_ptr<cache::CacheFile>();
  if (!path_.empty() || adopted_ != nullptr) file = OpenFile();
  std::string reason = file.ok() ? fallback_reason_ : file.status().message();
  auto own = std::make_unique<cache::ProcessCache>(options_, file.ok() ? *std::move(file) : nullptr, std::move(reason));
  return open_.compare_exchange_strong(known, own.get()) ? *own.release() : *known;
}

WeightCache::Entry WeightCache::Find(const Digest& key, cache::EntryUse use) { return InThisProcess().Find(key, use); }

bool WeightCache::MakeRoom(std::span<const uint64_t> sizes) { return InThisProcess().MakeRoom(sizes); }

WeightCache::Entry WeightCache::Store(const CacheKey& key, Block packed, cache::EntryUse use) {
  return InThisProcess().Store(key, std::move(packed), use);
}

void WeightCache::FinishLoad() { InThisProcess().FinishLoad(); }

bool WeightCache::IsInFile(const Digest& key) { return InThisProcess().IsInFile(key); }

void WeightCache::StopSharing() { InThisProcess().StopSharing(); }

Status WeightCache::Commit() { return open_ != nullptr ? InThisProcess().Commit() : Status(); }

Result<CacheInfo> WeightCache::Info() { return InThisProcess().Describe(/*check_entries=*/false); }

Result<CacheInfo> WeightCache::Verify() { return InThisProcess().Describe(/*check_entries=*/true); }

Status WeightCache::Prune(uint64_t max_bytes) { return InThisProcess().Prune(max_bytes); }

Status WeightCache::Clear() { return InThisProcess().Clear(); }

}  // namespace tare
