#pragma once

// What all readers of FlatBuffers need: verification, and vectors and strings that may be absent.

#include <flatbuffers/flatbuffers.h>

#include <string_view>

#include "backend/base/block.h"
#include "backend/formats/model_bytes.h"
#include "backend/graph/shape.h"

namespace tare {

// Verifies `bytes` as a FlatBuffer. If they are mapped or misaligned, their view is first replaced with a copy.
template <typename Root>
Result<const Root*> VerifyFlatBuffer(ModelBytes& bytes, std::string_view what) {
  if (bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) return Unsupported(what, " is past the limit of 2 GiB");
  TARE_ASSIGN(bytes, bytes.Detached());
  if (reinterpret_cast<uintptr_t>(bytes.view.bytes.data()) % alignof(uint64_t) != 0) {
    TARE_ASSIGN(Block copy, Block::CopyOf(bytes.view.bytes));
    bytes.view = std::move(copy).Share();
  }
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.view.bytes.data());
  constexpr int kMaxDepth = 16;
  // Bounding tables by bytes keeps a small file from naming one table millions of times.
  flatbuffers::Verifier verifier(data, bytes.size(), kMaxDepth, bytes.size());
  if (bytes.size() < 8 || !verifier.VerifyBuffer<Root>(nullptr)) return BadModel(what, " is damaged or cut short");
  return flatbuffers::GetRoot<Root>(data);
}

template <typename T>
const flatbuffers::Vector<T>& OrEmpty(const flatbuffers::Vector<T>* vector) {
  alignas(uint64_t) static constexpr std::array<flatbuffers::uoffset_t, 2> kEmpty{};
  return vector != nullptr ? *vector : *reinterpret_cast<const flatbuffers::Vector<T>*>(kEmpty.data());
}

inline std::string_view TextOf(const flatbuffers::String* text) {
  return text != nullptr ? std::string_view(text->c_str(), text->size()) : std::string_view();
}

template <typename T>
Bytes BytesIn(const flatbuffers::Vector<T>* vector) {
  return {reinterpret_cast<const std::byte*>(OrEmpty(vector).Data()), OrEmpty(vector).size() * sizeof(T)};
}

template <typename T>
Result<Shape> ShapeIn(const flatbuffers::Vector<T>* vector) {
  const size_t rank = OrEmpty(vector).size();
  if (rank > kMaxRank) return Unsupported("rank ", rank, " is past the limit of ", kMaxRank);
  return Shape::Of(OrEmpty(vector));
}

// The table at `index`. `what` names its kind in the error.
template <typename T>
Result<const T*> TableAt(const flatbuffers::Vector<flatbuffers::Offset<T>>* tables, int64_t index,
                         std::string_view what) {
  if (index < 0 || index >= OrEmpty(tables).size()) return BadModel("there is no ", what, " ", index);
  return tables->Get(index);
}

}  // namespace tare
