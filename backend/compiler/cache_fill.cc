#include "backend/compiler/cache_fill.h"

#include <unordered_map>

#include "backend/base/thread_pool.h"
#include "backend/compiler/keys.h"
#include "backend/compiler/source_tracker.h"
#include "backend/packed/packed_file.h"

namespace tare {
namespace {

// One cache entry, which several uses may share.
struct Item {
  CacheKey key;
  const ConstantUse* use;
  WeightCache::Entry entry;
  bool hit = false;
  bool in_model = false;
};

uint64_t SourceBytes(const Item& item) {
  uint64_t total = 0;
  for (const ConstantSlice& slice : item.use->job.sources) total += slice.size;
  return total;
}

cache::EntryUse AccessOf(const Item& item) {
  const Node* node = item.use->node;
  const bool is_table = node != nullptr && node->op == Op::kTake && item.use->verbatim == node->inputs[0];
  return is_table ? cache::EntryUse::kSparse : cache::EntryUse::kWhole;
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

class CacheFiller {
 public:
  CacheFiller(std::vector<Constant>& constants, WeightCache& cache, pthreadpool_t pool)
      : constants_(constants), tracker_(constants), cache_(cache), pool_(pool) {}

  void List(std::span<const ConstantUse> uses) {
    std::unordered_map<Digest, size_t, Digest::Hash> by_key;
    for (const ConstantUse& use : uses) {
      const CacheKey key = KeyOf(use.job, constants_);
      const auto [item, is_new] = by_key.try_emplace(key.digest, items_.size());
      if (is_new) items_.push_back({key, &use});
      item_of_use_.push_back(item->second);
    }
  }

  Status FindIn(const PackedFile& model) {
    std::vector<PackedFile::Range> ranges;
    for (Item& item : items_) {
      const std::optional<StoredLayout>& layout = item.use->job.stored;
      const PackedFile::Entry* found = layout ? model.Find(item.key.digest, *layout) : nullptr;
      if (found == nullptr) continue;
      item.entry = std::make_shared<const CacheEntry>(model.InPlace(*found));
      item.hit = item.in_model = true;
      const bool is_sparse = AccessOf(item) == cache::EntryUse::kSparse;
      if (is_sparse && item.entry->mapped) KeepPagesSmall(item.entry->data.bytes);
      if (cache_.verifies_weights()) ranges.push_back({found->offset, layout->bytes(), /*maps_pages=*/!is_sparse});
    }
    return model.Check(ranges, pool_);
  }

  bool NeedsCache() const { return !std::ranges::all_of(items_, &Item::in_model); }

  // Finding an entry checks its bytes, which is worth the threads.
  Status Find() {
    return ForEachInParallel(pool_, items_.size(), [&](size_t i) {
      if (items_[i].in_model) return Status();
      items_[i].entry = cache_.Find(items_[i].key.digest, AccessOf(items_[i]));
      items_[i].hit = items_[i].entry != nullptr;
      return Status();
    });
  }

  // Evicting before anything is stored gives the old file's space back in time, and copies no entry twice.
  Status MakeRoom() {
    constexpr uint64_t kOverheadDivisor = 16;  // packing adds up to about 1/16, in sums and padding
    std::vector<uint64_t> sizes;
    for (const Item& item : items_) {
      if (!item.hit) sizes.push_back(SourceBytes(item) + SourceBytes(item) / kOverheadDivisor);
    }
    if (!cache_.MakeRoom(sizes)) return {};
    for (Item& item : items_) {
      if (!item.in_model) item.entry.reset();
    }
    return Find();
  }

  Status PackMissing(const Progress& progress) {
    std::vector<Item*> missing;
    uint64_t total = 0;
    for (Item& item : items_) {
      if (item.hit) continue;
      missing.push_back(&item);
      tracker_.Expect(item.use->job.sources);
      total += SourceBytes(item);
    }
    tracker_.ReleaseUnexpected();

    ProgressMeter meter(progress, total, "the load");
    TARE_TRY(meter.Advance(0));
    // Several tensors go one to a thread. A lone one has the pool to itself.
    const auto pack = [&](size_t i) {
      const Status packed = Pack(*missing[i], missing.size() == 1 ? pool_ : nullptr);
      TARE_TRY(missing[i]->use->node != nullptr ? packed.In(*missing[i]->use->node) : packed);
      return meter.Advance(SourceBytes(*missing[i]));
    };
    return ForEachInParallel(pool_, missing.size(), pack, Workers::kNewThreads);
  }

  CachedWeights Finish(std::span<const ConstantUse> uses) const {
    CachedWeights weights;
    Audit& audit = weights.audit;
    tracker_.Report(audit);
    if (items_.empty() || NeedsCache()) audit.stats.fallback_reason = cache_.fallback_reason();
    for (const Item& item : items_) {
      const CacheEntry& entry = *item.entry;
      audit.entries.push_back(
          {item.key.digest, item.use->job.kind, entry.data.bytes.size(), item.hit, entry.mapped, item.in_model});
      ++(item.hit ? audit.stats.hits : audit.stats.misses);
      (entry.mapped || item.in_model ? audit.stats.mapped_bytes : audit.stats.heap_bytes) += entry.data.bytes.size();
      if (!entry.fallback_reason.empty()) audit.stats.fallback_reason = entry.fallback_reason;
    }
    for (size_t i = 0; i < uses.size(); ++i) {
      weights.entries.push_back(items_[item_of_use_[i]].entry);
      for (const ConstantSlice& slice : uses[i].job.sources)
        audit.constants[slice.constant].entries.push_back(item_of_use_[i]);
    }
    CreditIndirectEntries(audit.constants);
    return weights;
  }

 private:
  // A constant is also in the entries of what was folded from it, and of an equal one that serves in its place.
  void CreditIndirectEntries(std::vector<Audit::Source>& sources) const {
    const auto credit = [&](size_t to, size_t from) {
      std::ranges::copy(sources[from].entries, std::back_inserter(sources[to].entries));
    };
    for (size_t i = 0; i < sources.size(); ++i) {
      if (constants_[i].recipe == nullptr) continue;
      for (const ConstantSlice& input : constants_[i].recipe->inputs) credit(input.constant, i);
    }
    for (Audit::Source& source : sources) SortAndDeduplicate(source.entries);
    for (size_t i = 0; i < sources.size(); ++i) {
      if (!constants_[i].duplicate_of) continue;
      credit(i, *constants_[i].duplicate_of);
      SortAndDeduplicate(sources[i].entries);
    }
    // Leave out the many scalars that passes generate and nothing ends up using.
    std::vector<Audit::Source> kept;
    for (size_t i = 0; i < sources.size(); ++i) {
      if (!constants_[i].is_generated || !sources[i].entries.empty()) kept.push_back(std::move(sources[i]));
    }
    sources = std::move(kept);
  }

  Status Pack(Item& item, pthreadpool_t pool) {
    const Job& job = item.use->job;
    TARE_ASSIGN(std::vector<SharedBytes> sources, tracker_.Read(job.sources));
    TARE_ASSIGN(Block packed, job.pack(sources, pool));
    sources.clear();
    item.entry = cache_.Store(item.key, std::move(packed), AccessOf(item));
    tracker_.FinishJob(job.sources);
    return {};
  }

  const std::vector<Constant>& constants_;
  SourceTracker tracker_;
  WeightCache& cache_;
  pthreadpool_t pool_;
  std::vector<Item> items_;
  std::vector<size_t> item_of_use_;
};

}  // namespace

Result<CachedWeights> CacheConstants(std::vector<Constant>& constants, std::span<const ConstantUse> uses,
                                     WeightCache& cache, pthreadpool_t pool, const Progress& progress,
                                     const PackedFile* model) {
  CacheFiller filler(constants, cache, pool);
  filler.List(uses);
  if (model != nullptr) TARE_TRY(filler.FindIn(*model));
  const bool uses_cache = model == nullptr || filler.NeedsCache();
  if (uses_cache) {
    TARE_TRY(filler.Find());
    TARE_TRY(filler.MakeRoom());
  }
  const Status packed = filler.PackMissing(progress);
  if (uses_cache) cache.FinishLoad();
  TARE_TRY(packed);
  return filler.Finish(uses);
}

Status AssertEverythingCached(const Graph& graph, std::span<const ConstantUse> uses, const CachedWeights& weights) {
  std::unordered_map<const Node*, std::vector<ConstantSlice>> cached;
  for (size_t i = 0; i < uses.size(); ++i) {
    if (weights.entries[i] == nullptr) continue;
    std::ranges::copy(uses[i].job.sources, std::back_inserter(cached[uses[i].node]));
  }
  for (const Node& node : graph.nodes) {
    for (ValueId id : node.inputs) {
      for (const auto& slice : {graph.values[id].data, graph.values[id].quantization.scales}) {
        if (!slice || Covers(cached[&node], *slice)) continue;
        return CacheBypassed(node, " would use '", graph.name(*slice), "' from outside the weight cache");
      }
    }
  }
  for (const State& state : graph.states) {
    if (!state.initial || Covers(cached[nullptr], *graph.values[*state.initial].data)) continue;
    return CacheBypassed("a state would start from '", graph.name(*graph.values[*state.initial].data),
                         "', outside the weight cache");
  }
  for (const Audit::Source& constant : weights.audit.constants) {
    if (constant.bytes_held == 0) continue;
    return CacheBypassed("the source buffer of '", constant.name, "' is still held (", constant.bytes_held, " bytes)");
  }
  return {};
}

}  // namespace tare
