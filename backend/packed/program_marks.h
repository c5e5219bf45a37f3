#pragma once

// What tells a packed ExecuTorch program, and its payloads, from others. docs/packed-models.md describes both.

#include <array>
#include <string_view>

#include "backend/base/bytes.h"

namespace tare {

// The name under which the program holds the packed model.
inline constexpr std::string_view kPackedModelName = "tare.packed_model";

// How the file begins. The program's FlatBuffer starts here too, and goes on after it.
struct PackedProgramHeader {
  uint32_t root_offset = 0;
  std::array<char, 8> tags = {'E', 'T', '1', '2', 'e', 'h', '0', '0'};
  uint32_t executorch_header_size = 32;  // from "eh00" to `mark`
  uint64_t program_size = 0;
  uint64_t segments_offset = 0;
  uint64_t segments_size = 0;
  std::array<char, 8> mark = {'T', 'a', 'r', 'e', 'P', 'a', 'c', 'k'};
  uint64_t model_offset = 0;

  static PackedProgramHeader In(Bytes head) { return LoadUnaligned<PackedProgramHeader>(head, 0); }
  static bool IsIn(Bytes head) {
    const PackedProgramHeader own;
    return head.size() >= sizeof(own) && In(head).tags == own.tags && In(head).mark == own.mark;
  }
};
static_assert(sizeof(PackedProgramHeader) == 56);

// The payload of a method's one call. A reader of XNNPACK's payloads finds neither a root nor a version that it knows.
struct PackedPayload {
  uint32_t no_root = UINT32_MAX;
  std::array<char, 4> mark = {'T', 'A', 'R', 'E'};
  uint32_t method = 0;  // among those of the packed model
  std::array<uint32_t, 13> reserved{};

  static bool IsIn(Bytes payload) {
    return payload.size() == sizeof(PackedPayload) &&
           LoadUnaligned<PackedPayload>(payload, 0).mark == PackedPayload().mark;
  }
};
static_assert(sizeof(PackedPayload) == 64);

}  // namespace tare
