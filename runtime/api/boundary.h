#pragma once

// What the functions of the C API have in common: how arguments come in, and how failures go out.

#include <algorithm>
#include <exception>
#include <memory>
#include <span>

#include "backend/base/bytes.h"
#include "backend/compiler/choose.h"
#include "backend/graph/shape.h"
#include "runtime/ports.h"
#include "tare/tare.h"

namespace tare::api {

// Keeps the message for tare_last_error. Allocates nothing.
tare_status Fail(tare_status status, std::string_view message);
tare_status Report(const Status& status);

// Runs the body of an entry point, and lets no exception out.
template <typename Work>
tare_status Guard(const Work& work) noexcept {
  try {
    return Report(CatchOutOfMemory(work));
  } catch (const std::exception& error) {
    return Fail(TARE_INTERNAL_ERROR, error.what());
  }
}

inline Status Require(const void* pointer, const char* name) {
  return pointer != nullptr ? Status() : BadArgument(name, " is null");
}

// The same for an entry point that makes a handle.
template <typename Handle, typename Make>
tare_status GuardNew(Handle** result, const Make& make) noexcept {
  return Guard([&]() -> Status {
    TARE_TRY(Require(result, "the place for the handle"));
    *result = nullptr;
    TARE_ASSIGN(std::unique_ptr<Handle> handle, make());
    *result = handle.release();
    return {};
  });
}

template <typename T>
Result<std::span<const T>> ReadArray(const T* items, size_t count, const char* name) {
  if (count != 0) TARE_TRY(Require(items, name));
  return std::span(items, count);
}

Status CheckStructSize(size_t size, const char* name);

// Reads a struct of any version. Fields that the caller's header lacks are zero, and those that ours lacks must be.
template <typename Struct>
Result<Struct> ReadStruct(const Struct* given, const char* name) {
  Struct known{};
  if (given == nullptr) return known;
  const Bytes bytes(reinterpret_cast<const std::byte*>(given), given->struct_size);
  TARE_TRY(CheckStructSize(bytes.size(), name));
  const size_t shared = std::min(bytes.size(), sizeof(known));
  if (std::ranges::any_of(bytes.subspan(shared), [](std::byte byte) { return byte != std::byte{0}; })) {
    return Unsupported(name, " sets a field that Tare ", tare_version(), " does not have");
  }
  std::memcpy(&known, given, shared);
  return known;
}

// Fills in a struct of any version, as far as both headers have fields.
template <typename Struct>
Status WriteStruct(Struct known, Struct* given, const char* name) {
  TARE_TRY(Require(given, name));
  TARE_TRY(CheckStructSize(given->struct_size, name));
  known.struct_size = given->struct_size;
  std::memcpy(given, &known, std::min(given->struct_size, sizeof(known)));
  return {};
}

Result<EngineChoice> ReadEngine(tare_engine engine);
Result<std::string> ReadPath(const tare_file& file);
Result<Shape> ReadShape(const tare_shape& shape);

}  // namespace tare::api
