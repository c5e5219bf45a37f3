#pragma once

#include <executorch_program_generated.h>

#include "backend/formats/named_data.h"

namespace tare {

inline Status NeedsHost(std::string_view missing) {
  return {Code::kNeedsHost, Concat("has what Tare cannot run alone: ", missing,
                                   ". Run it in ExecuTorch with Tare's backend (docs/executorch.md)")};
}

// Where things are in an ExecuTorch program file.
class Program {
 public:
  static Result<Program> Read(const ModelBytes& file, NamedData data_files);

  const schema::pte::Program& root() const { return *root_; }
  const NamedData& named() const { return named_; }

  Result<ModelBytes> PayloadOf(const schema::pte::Delegate& delegate) const;
  // Whether it is a constant, or a buffer with first contents.
  static bool HasContents(const schema::pte::Tensor& tensor);
  Result<Constant> ConstantOf(const schema::pte::Tensor& tensor, uint64_t size) const;

 private:
  Result<ModelBytes> Segment(uint32_t index) const;

  ModelBytes table_;
  ModelBytes segments_;
  const schema::pte::Program* root_ = nullptr;
  NamedData named_;
};

}  // namespace tare
