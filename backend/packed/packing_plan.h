#pragma once

#include <deque>
#include <map>

#include "backend/compiler/plan.h"
#include "backend/engines/native/engine.h"
#include "backend/formats/model_file.h"
#include "backend/packed/packed_table.h"

namespace tare {

// What a packed model will hold, and where: all of its table but the checksums. Making it reads no weights, except to
// hash those that the model has no hash for.
class PackingPlan {
 public:
  // The job that makes an entry.
  struct Work {
    const Graph* graph;
    const ConstantUse* use;
  };

  PackingPlan(const ModelFile& model, const kernels::KernelSet& target) : model_(model), set_(target) {}
  PackingPlan(const PackingPlan&) = delete;

  // Plans each method as a load on the target would. Without this, the source files are kept as they are.
  Status AddEntries(EngineChoice engine, pthreadpool_t pool);
  void LayOut();
  // For sources whose digests were placeholders until they had been read.
  void ReplaceDigests(const std::map<Digest, Digest>& real_digests);

  const ModelFile& model() const { return model_; }
  const PackedTable& table() const { return table_; }
  std::span<const Work> work() const { return work_; }  // by entry
  uint64_t body_end() const { return body_end_; }
  // The constants that came with a hash. Their bytes have not been checked against it yet.
  std::span<const Constant> hashed_by_model() const { return hashed_by_model_; }

 private:
  struct Method {
    Graph graph;
    Plan plan;
    std::vector<bool> came_with_hash;  // by constant
  };
  struct Place {
    PackedTable::SourceFile* file;
    uint64_t offset;
  };

  bool CanStore(const Graph& graph, const Job& job) const;
  void ListEntries();
  void ListHolesAndDigests();
  std::optional<Place> PlaceOf(const Constant& constant);

  const ModelFile& model_;
  const kernels::KernelSet set_;
  const NativeEngine native_{set_};
  std::deque<Method> methods_;
  std::vector<Constant> hashed_by_model_;
  std::vector<Work> work_;
  PackedTable table_;
  uint64_t body_end_ = 0;
};

}  // namespace tare
