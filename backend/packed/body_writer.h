#pragma once

#include "backend/compiler/progress.h"
#include "backend/packed/packing_plan.h"

namespace tare {

// Writes all that lies between a packed model's header and its table, through about a megabyte for each thread.
// Each step advances the meter by the bytes that it writes or reads.
class BodyWriter {
 public:
  // The model's header will be at `start` in the file.
  BodyWriter(const PackingPlan& plan, File& file, uint64_t start, pthreadpool_t pool, ProgressMeter& meter)
      : plan_(plan), file_(file), start_(start), pool_(pool), meter_(meter) {}

  Status WriteEntries() const;
  Status WriteRemainders() const;
  // Reads the body back from the file, and gives each chunk's checksum.
  Result<std::vector<uint64_t>> Checksums() const;

 private:
  Status WriteEntry(size_t index) const;

  const PackingPlan& plan_;
  File& file_;
  uint64_t start_;
  pthreadpool_t pool_;
  ProgressMeter& meter_;
};

// Copies all of `from` to that offset.
Status CopyInto(File& file, uint64_t offset, const ModelBytes& from, ProgressMeter& meter);

}  // namespace tare
