#pragma once

#include <vector>

#include "backend/formats/model_file.h"

namespace tare {

// Whether the method only gives numbers and text that are written in its program, as an LLM's metadata do. Such a
// method needs nothing from Tare.
bool IsPlainMetadata(const ModelFile& model, size_t index);

// The ExecuTorch program in front of a packed model. It has the model's methods, and each is one call of a delegate.
class WrapperProgram {
 public:
  // Named data that is not among `weights` is the app's own, and stays where ExecuTorch finds it.
  static Result<WrapperProgram> Of(const ModelFile& model, std::span<const Constant> weights);

  uint64_t size() const { return size_; }
  // All that comes before a packed model of that size.
  Result<std::vector<std::byte>> Serialize(uint64_t model_size) const;

 private:
  const ModelFile* model_ = nullptr;
  std::vector<Constant> app_data_;
  uint64_t size_ = 0;
};

}  // namespace tare
