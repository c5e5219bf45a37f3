#include "backend/formats/program.h"

#include "backend/formats/flatbuffer.h"
#include "backend/formats/versions.h"

namespace tare {

// A program with segments has a header inside its FlatBuffer: "eh00" at 8; u64 table size at 16, segment base at 24.
Result<Program> Program::Read(const ModelBytes& file, NamedData data_files) {
  Program program;
  program.named_ = std::move(data_files);
  program.table_ = file;
  TARE_ASSIGN(const SharedBytes head, file.Head(32));
  if (const Bytes header = head.bytes; HasTag(header, 8, "eh00") && header.size() >= 32) {
    TARE_ASSIGN(program.table_, file.Part(0, LoadUnaligned<uint64_t>(header, 16), "the program"));
    const uint64_t base = std::min(LoadUnaligned<uint64_t>(header, 24), file.size());
    TARE_ASSIGN(program.segments_, file.Part(base, file.size() - base, "the data"));
  }
  TARE_ASSIGN(program.root_, VerifyFlatBuffer<schema::pte::Program>(program.table_, "the program"));
  TARE_TRY(CheckSchemaVersion("the program", program.root_->version()));
  for (const auto* named : OrEmpty(program.root_->named())) {
    TARE_ASSIGN(const ModelBytes bytes, program.Segment(named->segment()).In("'", TextOf(named->name()), "'"));
    program.named_.Add(TextOf(named->name()), bytes);
  }
  return program;
}

Result<ModelBytes> Program::Segment(uint32_t index) const {
  TARE_ASSIGN(const auto* segment, TableAt(root_->segments(), index, "segment"));
  return segments_.Part(segment->size() == 0 ? 0 : segment->offset(), segment->size(), "its segment");
}

Result<ModelBytes> Program::PayloadOf(const schema::pte::Delegate& delegate) const {
  if (delegate.payload() == nullptr) return BadModel("the delegate has no payload");
  if (delegate.payload()->in_segment()) {
    // Most have no weights inside, and one read then serves for their header and their graph.
    constexpr uint64_t kSmallPayload = 32 << 10;
    TARE_ASSIGN(ModelBytes payload, Segment(delegate.payload()->index()));
    return payload.size() <= kSmallPayload ? payload.Detached() : std::move(payload);
  }
  TARE_ASSIGN(const auto* embedded, TableAt(root_->embedded_payloads(), delegate.payload()->index(), "payload"));
  return table_.PartAt(BytesIn(embedded->bytes()));
}

bool Program::HasContents(const schema::pte::Tensor& tensor) {
  return tensor.constant() != 0 || (tensor.origin() != nullptr && tensor.origin()->in_data_file());
}

Result<Constant> Program::ConstantOf(const schema::pte::Tensor& tensor, uint64_t size) const {
  if (tensor.origin() != nullptr && tensor.origin()->in_data_file()) {
    TARE_ASSIGN(Constant constant, named_.Find(TextOf(tensor.origin()->name())));
    // A parameter's name says nothing of its bytes, so it is hashed as if it had none.
    constant.named = constant.hash.index() != 0;
    return constant;
  }
  const bool is_mutable = tensor.allocation() != nullptr;
  const std::string name = Concat(is_mutable ? "program buffer " : "program constant ", tensor.constant());
  const schema::pte::ConstantSegment* segment = root_->constant_segment();
  if (is_mutable) {
    const uint64_t index = tensor.origin() != nullptr ? tensor.origin()->mutable_segment() : 0;
    TARE_ASSIGN(segment, TableAt(root_->mutable_segments(), static_cast<int64_t>(index), "segment of buffers"));
  }
  const Bytes offsets = segment != nullptr ? BytesIn(segment->offsets()) : Bytes();
  ModelBytes area;
  uint64_t at = 0;
  if (tensor.constant() < offsets.size() / sizeof(uint64_t)) {
    TARE_ASSIGN(area, Segment(segment->segment()));
    at = LoadUnaligned<uint64_t>(offsets, tensor.constant() * sizeof(uint64_t));
  } else {
    TARE_ASSIGN(const auto* embedded, TableAt(root_->embedded_constants(), tensor.constant(), "constant"));
    area = table_.PartAt(BytesIn(embedded->bytes()));
  }
  TARE_ASSIGN(const ModelBytes bytes, area.Part(at, size, name));
  return bytes.AsConstant(name);
}

}  // namespace tare
