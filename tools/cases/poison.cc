#include "tools/cases/poison.h"

namespace tare::tools {

class Poisoner::PoisonedSource final : public Source {
 public:
  PoisonedSource(Poisoner& poisoner, std::shared_ptr<const Source> source)
      : poisoner_(poisoner), source_(std::move(source)) {}

  bool reads_in_slices() const override { return source_->reads_in_slices(); }
  std::optional<Digest> KnownDigest(uint64_t offset, uint64_t size) const override {
    return source_->KnownDigest(offset, size);
  }

  Result<SharedBytes> Read(uint64_t offset, uint64_t size) const override {
    TARE_ASSIGN(const SharedBytes original, source_->Read(offset, size));
    TARE_ASSIGN(GuardedBuffer copy, GuardedBuffer::CopyOf(original.bytes));
    const std::span<std::byte> bytes = copy.bytes();
    const MutexLock guard(poisoner_.mutex_);
    poisoner_.buffers_.push_back(std::move(copy));
    // All ones is a NaN in every float type.
    return SharedBytes{
        bytes, std::shared_ptr<void>(bytes.data(), [bytes](void*) { std::ranges::fill(bytes, std::byte{0xff}); })};
  }

 private:
  Poisoner& poisoner_;
  std::shared_ptr<const Source> source_;
};

void Poisoner::Apply(Graph& graph) {
  for (Constant& constant : graph.constants)
    constant.source = std::make_shared<PoisonedSource>(*this, std::move(constant.source));
}

}  // namespace tare::tools
