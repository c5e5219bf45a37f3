#include "backend/packed/packing_plan.h"

#include <set>

#include "backend/compiler/compile.h"
#include "backend/compiler/keys.h"
#include "backend/packed/wrapper_program.h"

namespace tare {
namespace {

using Hole = PackedTable::Hole;

// A smaller one would save little more than it takes in the table.
constexpr uint64_t kLeastHoleBytes = 128;

void SortAndDropOverlaps(std::vector<Hole>& holes) {
  std::ranges::stable_sort(holes, {}, &Hole::offset);
  std::vector<Hole> apart;
  for (const Hole& hole : holes) {
    if (apart.empty() || apart.back().end() <= hole.offset) apart.push_back(hole);
  }
  holes = std::move(apart);
}

}  // namespace

Status PackingPlan::AddEntries(EngineChoice engine, pthreadpool_t pool) {
  table_.target = set_.name;
  if (engine != EngineChoice::kXnnpack) table_.code_order = set_.order.id;
  for (size_t index = 0; index < model_.methods().size(); ++index) {
    const std::string& name = model_.methods()[index];
    Result<Graph> read = model_.ReadMethod(name);
    if (!read.ok() && IsPlainMetadata(model_, index)) continue;  // ExecuTorch can still give its values.
    auto& [graph, plan, came_with_hash] = methods_.emplace_back();
    TARE_ASSIGN(graph, std::move(read));
    graph.packed_code_order = table_.code_order;
    for (const Constant& constant : graph.constants) {
      came_with_hash.push_back(constant.hash.index() != 0);
      if (came_with_hash.back()) hashed_by_model_.push_back(constant);
    }
    TARE_ASSIGN(
        plan,
        RewriteAndPlan(graph, {.pick_engine = PickEngine(engine, native_), .pool = pool}).In("method '", name, "'"));
  }
  ListEntries();
  return {};
}

// What this CPU folds may differ in its last bits from what the target would.
bool PackingPlan::CanStore(const Graph& graph, const Job& job) const {
  const bool is_host = std::string_view(set_.name) == NativeEngine::ForHost().kernels().name;
  return job.stored && std::ranges::all_of(job.sources, [&](const ConstantSlice& slice) {
           const Recipe* recipe = graph.constants[slice.constant].recipe.get();
           return recipe == nullptr || recipe->is_exact || is_host;
         });
}

void PackingPlan::ListEntries() {
  std::set<Digest> seen;
  for (const Method& method : methods_) {
    for (const ConstantUse& use : method.plan.uses) {
      const Digest key = KeyOf(use.job, method.graph.constants).digest;
      if (!seen.insert(key).second) continue;
      if (CanStore(method.graph, use.job)) {
        table_.entries.push_back({.key = key, .layout = *use.job.stored});
        work_.push_back({&method.graph, &use});
      } else {
        for (const ConstantSlice& slice : use.job.sources) table_.device_bytes += slice.size;
      }
    }
  }
}

std::optional<PackingPlan::Place> PackingPlan::PlaceOf(const Constant& constant) {
  for (size_t i = 0; i < table_.files.size(); ++i) {
    const ModelBytes& file = model_.files()[i];
    if (file.source == constant.source && constant.offset >= file.offset &&
        Fits(constant.offset - file.offset, constant.size, file.size())) {
      return Place{&table_.files[i], constant.offset - file.offset};
    }
  }
  return std::nullopt;
}

// Equal constants share an entry, so each of them is read back from it. A constant's own entry comes first, which
// makes the choice the same whether or not digests are known yet.
void PackingPlan::ListHolesAndDigests() {
  // By the identity and size of a constant; offsets are within it.
  std::multimap<std::pair<Digest, uint64_t>, std::pair<const Constant*, Hole>> held;
  for (uint32_t entry = 0; entry < work_.size(); ++entry) {
    const auto& [graph, use] = work_[entry];
    const StoredLayout& layout = *use->job.stored;
    for (uint32_t source = 0; source < layout.whole_sources; ++source) {
      const auto [constant, offset, size] = use->job.sources[source];
      if (size < kLeastHoleBytes || size != layout.SourceBytes(source)) continue;
      held.emplace(std::pair(IdentityOf(graph->constants, constant), graph->constants[constant].size),
                   std::pair(&graph->constants[constant], Hole{offset, size, entry, source}));
    }
  }
  for (const auto& [graph, plan, came_with_hash] : methods_) {
    for (uint32_t index = 0; index < came_with_hash.size(); ++index) {
      const Constant& constant = graph.constants[index];
      const std::optional<Place> place = PlaceOf(constant);
      if (!place || constant.hash.index() == 0) continue;
      if (!came_with_hash[index])
        place->file->digests.push_back({place->offset, constant.size, std::get<Digest>(constant.hash)});
      const auto [first, end] = held.equal_range({IdentityOf(graph.constants, index), constant.size});
      for (const bool is_own : {true, false}) {
        for (auto part = first; part != end; ++part) {
          const auto& [owner, hole] = part->second;
          if ((owner == &constant) == is_own) place->file->holes.emplace_back(hole).offset += place->offset;
        }
      }
    }
  }
}

void PackingPlan::LayOut() {
  for (const ModelBytes& file : model_.files()) table_.files.push_back({.size = file.size()});
  ListHolesAndDigests();
  body_end_ = sizeof(PackedHeader);
  const auto take = [this](uint64_t size) { return std::exchange(body_end_, RoundUp(body_end_ + size, kAlignment)); };
  for (PackedTable::SourceFile& file : table_.files) {
    SortAndDropOverlaps(file.holes);
    std::ranges::sort(file.digests, {}, &PackedTable::KnownDigest::range);
    file.remainder_offset = take(file.remainder_bytes());
  }
  for (PackedTable::Entry& entry : table_.entries) entry.offset = take(entry.layout.bytes());
  take(kAlignment);  // Kernels may load a little past an entry's end.
}

void PackingPlan::ReplaceDigests(const std::map<Digest, Digest>& real_digests) {
  for (Method& method : methods_) {
    for (Constant& constant : method.graph.constants) {
      const auto* stand_in = std::get_if<Digest>(&constant.hash);
      if (stand_in != nullptr && real_digests.contains(*stand_in)) constant.hash = real_digests.at(*stand_in);
    }
  }
  for (size_t i = 0; i < work_.size(); ++i)
    table_.entries[i].key = KeyOf(work_[i].use->job, work_[i].graph->constants).digest;
}

}  // namespace tare
