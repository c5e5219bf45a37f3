#include "backend/graph/constant.h"

#include <vector>

namespace tare {

Result<SharedBytes> MemorySource::Read(uint64_t offset, uint64_t size) const {
  if (!Fits(offset, size, memory_.bytes.size())) return BadModel("runs past the end of its buffer");
  return memory_.Slice(offset, size);
}

Constant Constant::CopyOf(std::string name, Bytes bytes) {
  auto copy = std::make_shared<std::vector<std::byte>>(bytes.begin(), bytes.end());
  return {.name = std::move(name),
          .size = bytes.size(),
          .hash = DigestOf(bytes),
          .source = std::make_shared<MemorySource>(SharedBytes{*copy, copy})};
}

ContentCheck::ContentCheck(const ContentHash& expected) : expected_(expected) {
  if (std::holds_alternative<Digest>(expected)) stream_.emplace<DigestStream>();
  if (std::holds_alternative<Sha256>(expected)) stream_.emplace<Sha256Stream>();
}

void ContentCheck::Add(Bytes bytes) {
  if (auto* xxh3 = std::get_if<DigestStream>(&stream_)) xxh3->Add(bytes);
  if (auto* sha256 = std::get_if<Sha256Stream>(&stream_)) sha256->Add(bytes);
}

Status ContentCheck::Finish() {
  ContentHash found;
  if (auto* xxh3 = std::get_if<DigestStream>(&stream_)) found = xxh3->Finish();
  if (auto* sha256 = std::get_if<Sha256Stream>(&stream_)) found = sha256->Finish();
  return found == expected_ ? Status() : BadModel("its bytes do not match its digest; the model file is damaged");
}

Status CheckContents(const Constant& constant, uint64_t piece_size) {
  ContentCheck check(constant.hash);
  TARE_TRY(ReadInPieces(constant, piece_size, [&](const SharedBytes& piece) {
    check.Add(piece.bytes);
    return Status();
  }));
  return check.Finish();
}

}  // namespace tare
