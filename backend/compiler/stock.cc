#include "backend/compiler/stock.h"

#include <unordered_map>

#include "backend/base/thread_pool.h"
#include "backend/compiler/source_ledger.h"

namespace tare {
namespace {

// One cache entry, which several needs may share.
struct Item {
  CacheKey key;
  const Need* need;
  WeightCache::Entry entry;
  bool hit = false;
};

uint64_t SourceBytes(const Item& item) {
  uint64_t total = 0;
  for (const ConstantSlice& slice : item.need->job.sources) total += slice.size;
  return total;
}

// Whether some of `parts`, end to end and in the order given, make up `whole`.
bool Covers(std::span<const ConstantSlice> parts, const ConstantSlice& whole) {
  uint64_t covered = 0;
  for (const ConstantSlice& part : parts) {
    if (part == whole) return true;
    if (part.constant == whole.constant && part.offset == whole.offset + covered) covered += part.size;
  }
  return covered != 0 && covered >= whole.size;
}

class Stocker {
 public:
  Stocker(std::vector<Constant>& constants, WeightCache& cache, pthreadpool_t pool)
      : ledger_(constants), identities_(constants.size()), cache_(cache), pool_(pool) {}

  Status List(std::span<const Need> needs) {
    std::unordered_map<Digest, size_t, Digest::Hash> by_key;
    for (const Need& need : needs) {
      TARE_ASSIGN(const CacheKey key, KeyOf(need.job));
      const auto [item, is_new] = by_key.try_emplace(key.digest, items_.size());
      if (is_new) items_.push_back({key, &need});
      item_of_need_.push_back(item->second);
    }
    return {};
  }

  // Finding an entry checks its bytes, which is worth the threads.
  Status Find() {
    return ForEachInParallel(pool_, items_.size(), [&](size_t i) {
      items_[i].entry = cache_.Find(items_[i].key.digest);
      items_[i].hit = items_[i].entry != nullptr;
      return Status();
    });
  }

  Status PackMissing(const Progress& progress) {
    std::vector<Item*> missing;
    uint64_t total = 0;
    for (Item& item : items_) {
      if (item.hit) continue;
      missing.push_back(&item);
      ledger_.Expect(item.need->job.sources);
      total += SourceBytes(item);
    }
    ledger_.ReleaseUnexpected();

    std::mutex mutex;
    uint64_t done = 0;
    bool cancelled = false;
    const auto advance = [&](uint64_t bytes) {
      const std::lock_guard guard(mutex);
      cancelled = cancelled || (progress && !progress(done += bytes, total));
      return cancelled ? Status(Code::kCancelled, "the load was cancelled") : Status();
    };
    TARE_TRY(advance(0));
    // Several tensors go one to a thread. A lone one has the pool to itself.
    const auto pack = [&](size_t i) {
      TARE_TRY(Pack(*missing[i], missing.size() == 1 ? pool_ : nullptr).In(*missing[i]->need->node));
      return advance(SourceBytes(*missing[i]));
    };
    return ForEachInParallel(pool_, missing.size(), pack, Workers::kAsManyNewOnes);
  }

  Stock Finish(std::span<const Need> needs) const {
    Stock stock;
    Audit& audit = stock.audit;
    ledger_.Report(audit);
    audit.stats.fallback_reason = cache_.fallback_reason();
    for (const Item& item : items_) {
      const CacheEntry& entry = *item.entry;
      audit.entries.push_back({item.key.digest, item.need->job.kind, entry.data.bytes.size(), item.hit, entry.mapped});
      ++(item.hit ? audit.stats.hits : audit.stats.misses);
      (entry.mapped ? audit.stats.mapped_bytes : audit.stats.heap_bytes) += entry.data.bytes.size();
      if (!entry.fallback_reason.empty()) audit.stats.fallback_reason = entry.fallback_reason;
    }
    for (size_t i = 0; i < needs.size(); ++i) {
      stock.entries.push_back(items_[item_of_need_[i]].entry);
      for (const ConstantSlice& slice : needs[i].job.sources)
        audit.constants[slice.constant].entries.push_back(item_of_need_[i]);
    }
    for (Audit::Source& constant : audit.constants) {
      std::ranges::sort(constant.entries);
      constant.entries.erase(std::unique(constant.entries.begin(), constant.entries.end()), constant.entries.end());
    }
    return stock;
  }

 private:
  Result<CacheKey> KeyOf(const Job& job) {
    Fingerprint fingerprint;
    fingerprint.Add(job.kind, job.layout);
    for (const ConstantSlice& slice : job.sources) {
      std::optional<Digest>& identity = identities_[slice.constant];
      if (!identity) {
        TARE_ASSIGN(identity, ledger_.Identify(slice.constant));
      }
      fingerprint.Add(*identity, slice.offset, slice.size);
    }
    const uint64_t family = fingerprint.Finish().low;
    return CacheKey{fingerprint.Add(job.packer).Finish(), family};
  }

  Status Pack(Item& item, pthreadpool_t pool) {
    const Job& job = item.need->job;
    std::vector<SharedBytes> sources;
    for (const ConstantSlice& slice : job.sources) {
      TARE_ASSIGN(sources.emplace_back(), ledger_.Read(slice));
    }
    TARE_ASSIGN(Block packed, job.pack(sources, pool));
    sources.clear();
    item.entry = cache_.Store(item.key, std::move(packed));
    ledger_.FinishJob(job.sources);
    return {};
  }

  SourceLedger ledger_;
  std::vector<std::optional<Digest>> identities_;  // by constant
  WeightCache& cache_;
  pthreadpool_t pool_;
  std::vector<Item> items_;
  std::vector<size_t> item_of_need_;
};

}  // namespace

Result<Stock> StockCache(std::vector<Constant>& constants, std::span<const Need> needs, WeightCache& cache,
                         pthreadpool_t pool, const Progress& progress) {
  Stocker stocker(constants, cache, pool);
  TARE_TRY(stocker.List(needs));
  TARE_TRY(stocker.Find());
  TARE_TRY(stocker.PackMissing(progress));
  return stocker.Finish(needs);
}

Status AssertEverythingCached(const Graph& graph, std::span<const Need> needs, const Stock& stock) {
  std::unordered_map<const Node*, std::vector<ConstantSlice>> cached;
  for (size_t i = 0; i < needs.size(); ++i) {
    if (stock.entries[i] == nullptr) continue;
    std::ranges::copy(needs[i].job.sources, std::back_inserter(cached[needs[i].node]));
  }
  for (const Node& node : graph.nodes) {
    for (ValueId id : node.inputs) {
      for (const auto& slice : {graph.values[id].data, graph.values[id].quantization.scales}) {
        if (!slice || Covers(cached[&node], *slice)) continue;
        return CacheBypassed(node, " would use '", graph.name(*slice), "' from outside the weight cache");
      }
    }
  }
  for (const Audit::Source& constant : stock.audit.constants) {
    if (constant.bytes_held == 0) continue;
    return CacheBypassed("the source buffer of '", constant.name, "' is still held (", constant.bytes_held, " bytes)");
  }
  return {};
}

}  // namespace tare
