#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "backend/base/mutex.h"
#include "backend/compiler/audit.h"
#include "backend/graph/constant.h"

namespace tare {

// The only way from a graph's source bytes to the cache. It checks them against their digests, counts every
// buffer it hands out until that is dropped, and lets go of each source after its last use.
class SourceTracker {
 public:
  // Takes the sources out of the constants.
  explicit SourceTracker(std::vector<Constant>& constants);

  // Announce every job's reads, and then call ReleaseUnexpected, before the first Read.
  void Expect(std::span<const ConstantSlice> slices);
  void ReleaseUnexpected();

  // These two may overlap.
  Result<std::vector<SharedBytes>> Read(std::span<const ConstantSlice> slices);
  void FinishJob(std::span<const ConstantSlice> slices);

  void Report(Audit& audit) const;

 private:
  struct Tracked {
    Constant constant;
    mutable Mutex mutex;                       // taken before the meter's, and before those of a recipe's inputs
    SharedBytes whole TARE_GUARDED_BY(mutex);  // kept between jobs when it is folded, or cannot be read in slices
    size_t expected_reads TARE_GUARDED_BY(mutex) = 0;
    bool checked TARE_GUARDED_BY(mutex) = false;
    uint64_t released_after TARE_GUARDED_BY(mutex) = 0;
  };
  struct Meter;
  class MeteredSource;

  Result<SharedBytes> ReadChecked(Tracked& tracked, const ConstantSlice& slice);
  Result<SharedBytes> Compute(const Recipe& recipe);
  void FinishReads(std::span<const ConstantSlice> slices, uint64_t finished);

  std::shared_ptr<Meter> meter_;  // the buffers share it, since a faulty engine may keep one past this
  std::vector<Tracked> tracked_;
  std::atomic<uint64_t> finished_jobs_ = 0;
};

}  // namespace tare
