#pragma once

#include "backend/formats/model_file.h"
#include "runtime/executorch/delegate.h"

namespace tare::executorch_host {

// The packed model in a program's named data. Its weights are used in the buffer that the data loader gives.
Result<std::shared_ptr<ModelFile>> OpenPackedModel(const Delegate::NamedDataMap* named);

// A whole method of a packed program. Its arguments are the graph's inputs and then its outputs, tensors or not.
class PackedMethod final : public Delegate {
 public:
  static Result<std::unique_ptr<PackedMethod>> Load(std::shared_ptr<const ModelFile> model, uint32_t method,
                                                    Setup setup);

 private:
  Status ExecuteLocked(Arguments arguments, executorch::runtime::EventTracer* tracer) override;
  Status TakeInput(size_t index, const executorch::runtime::EValue& argument);
  Status PrepareOutput(size_t index, executorch::runtime::EValue& argument);
  bool OverlapsAnotherArgument(Bytes memory, size_t output) const;
  void FinishOutput(size_t index, executorch::runtime::EValue& argument) const;

  std::shared_ptr<const ModelFile> model_;  // so that the program's other methods find it open
  std::vector<uint64_t> numbers_;           // by input
  std::vector<Block> staging_buffers_;      // by output: for a number, or a tensor whose memory is another argument's
};

}  // namespace tare::executorch_host
