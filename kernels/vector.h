// The compiler's generic vectors, in which the code shared by all instruction sets is written.
//
// Each instruction set's file compiles that code with its own flags. All of it therefore sits in unnamed namespaces:
// otherwise the linker could keep the AVX-512 copy of a function for everyone.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

// TARE_UNROLL marks loops over registers, which are only registers once every index is a constant. Instrumented,
// emulated or unoptimized code gains nothing by that, and would take minutes to compile.
#if defined(TARE_KERNELS_INSTRUMENTED) || defined(TARE_KERNELS_EMULATED) || !defined(__OPTIMIZE__)
#define TARE_INLINE inline
#define TARE_INLINE_LAMBDA
#define TARE_UNROLL _Pragma("GCC unroll 1")
#else
#define TARE_INLINE [[gnu::always_inline]] inline
#define TARE_INLINE_LAMBDA __attribute__((always_inline))
#define TARE_UNROLL _Pragma("GCC unroll 32")
#endif
#define TARE_KEEP_LOOP _Pragma("GCC unroll 1")

namespace tare::kernels {
namespace {

static_assert(std::endian::native == std::endian::little);

template <class T, size_t kBytes>
struct VectorOf {
  typedef T Type __attribute__((vector_size(kBytes)));
};

// The views of a register of `kCount` 32-bit lanes. An instruction set derives from this and adds:
//   Floats MulAdd(Floats a, Floats b, Floats c)    a * b + c
//   Floats LoadBf16(const std::byte*)
//   Floats LoadFp16(const std::byte*)
//   void StoreFp16(std::byte*, Floats)             rounding to nearest even
//   Ints LoadInt8(const std::byte*)
//   Chars LookUp(const int8_t* table, Chars codes)  in a table of 16
template <size_t kCount>
struct Lanes {
  static constexpr size_t kLanes = kCount;
  static constexpr size_t kBytes = 4 * kCount;
  static constexpr size_t kRegisters = 16;  // unless the instruction set says otherwise
  using Floats = typename VectorOf<float, kBytes>::Type;
  using Ints = typename VectorOf<int32_t, kBytes>::Type;
  using Uints = typename VectorOf<uint32_t, kBytes>::Type;
  using Shorts = typename VectorOf<int16_t, kBytes>::Type;
  using Ushorts = typename VectorOf<uint16_t, kBytes>::Type;
  using Chars = typename VectorOf<int8_t, kBytes>::Type;
  using Uchars = typename VectorOf<uint8_t, kBytes>::Type;
  using ShiftLanes = Ushorts;  // The narrowest that can be shifted.

  TARE_INLINE static Floats ToFloats(Ints ints) { return __builtin_convertvector(ints, Floats); }
  TARE_INLINE static Floats Splat(float value) { return value - Floats{}; }

  // In these two a NaN gives the bound. Clamp keeps it.
  TARE_INLINE static Floats AtLeast(Floats x, Floats bound) { return x > bound ? x : bound; }
  TARE_INLINE static Floats AtMost(Floats x, Floats bound) { return x < bound ? x : bound; }
  TARE_INLINE static Floats Clamp(Floats x, Floats min, Floats max) { return AtMost(max, AtLeast(min, x)); }
};

template <class To, class From>
TARE_INLINE To As(From from) {
  return __builtin_bit_cast(To, from);
}

template <class T>
TARE_INLINE T Load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof(T));
  return value;
}

template <class T>
TARE_INLINE void Store(void* to, T value) {
  std::memcpy(to, &value, sizeof(T));
}

// For scalars and vectors. As in x86's instructions, a NaN on either side gives `b`.
template <class T>
TARE_INLINE constexpr T Min(T a, T b) {
  return a < b ? a : b;
}

template <class T>
TARE_INLINE constexpr T Max(T a, T b) {
  return a > b ? a : b;
}

// Combines a vector's 4, 8 or 16 lanes by halves, into four.
template <class Vector, class Combine>
TARE_INLINE auto ReduceToFour(Vector x, Combine combine) {
  if constexpr (sizeof(Vector) == 64) {
    return ReduceToFour(combine(__builtin_shufflevector(x, x, 0, 1, 2, 3, 4, 5, 6, 7),
                                __builtin_shufflevector(x, x, 8, 9, 10, 11, 12, 13, 14, 15)),
                        combine);
  } else if constexpr (sizeof(Vector) == 32) {
    return combine(__builtin_shufflevector(x, x, 0, 1, 2, 3), __builtin_shufflevector(x, x, 4, 5, 6, 7));
  } else {
    return x;
  }
}

// And on, into one.
template <class Vector, class Combine>
TARE_INLINE auto ReduceLanes(Vector x, Combine combine) {
  auto four = ReduceToFour(x, combine);
  four = combine(four, __builtin_shufflevector(four, four, 2, 3, 0, 1));
  return combine(four, __builtin_shufflevector(four, four, 1, 0, 3, 2))[0];
}

// Calls `call` with a count from 1 to kMost as a constant.
template <size_t kMost, class Call>
TARE_INLINE void WithCount(size_t count, Call call) {
  if (count == kMost) {
    call(std::integral_constant<size_t, kMost>());
  } else if constexpr (kMost > 1) {
    WithCount<kMost - 1>(count, call);
  }
}

// Adding this rounds a small float to the nearest even integer, and leaves that integer in the low bits.
inline constexpr float kRounder = 0x1.8p23F;

}  // namespace
}  // namespace tare::kernels
