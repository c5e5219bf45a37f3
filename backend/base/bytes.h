#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>

namespace tare {

static_assert(std::endian::native == std::endian::little, "every format Tare reads is little-endian");

using Bytes = std::span<const std::byte>;

// Read-only bytes that stay valid while any copy of `owner` lives.
struct SharedBytes {
  Bytes bytes;
  std::shared_ptr<const void> owner;

  SharedBytes Slice(size_t offset, size_t size) const { return {bytes.subspan(offset, size), owner}; }
};

// Whether [offset, offset + size) lies within `total` bytes, in arithmetic that cannot wrap.
constexpr bool Fits(uint64_t offset, uint64_t size, uint64_t total) { return size <= total && offset <= total - size; }

constexpr uint64_t RoundUp(uint64_t number, uint64_t step) { return (number + step - 1) / step * step; }

template <typename T>
T LoadUnaligned(Bytes bytes, size_t offset) {
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof(T));
  return value;
}

template <typename T>
Bytes BytesOf(const T& object) {
  return std::as_bytes(std::span(&object, 1));
}

template <typename T>
std::span<std::byte> WritableBytesOf(T& object) {
  return std::as_writable_bytes(std::span(&object, 1));
}

inline bool HasTag(Bytes bytes, size_t offset, std::string_view tag) {
  return Fits(offset, tag.size(), bytes.size()) && std::memcmp(bytes.data() + offset, tag.data(), tag.size()) == 0;
}

}  // namespace tare
