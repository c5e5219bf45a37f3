// Generic vectors, which the compiler maps to whatever the baseline has.
#include "kernels/make_kernel.h"
#include "kernels/matmul.h"

#if defined(TARE_KERNELS_ARM64)
#include "kernels/neon.h"
#endif

namespace tare::kernels {
namespace {

struct Portable : Lanes<4> {
  using Halves = VectorOf<uint16_t, 8>::Type;

  TARE_INLINE static Floats MulAdd(Floats a, Floats b, Floats c) { return a * b + c; }
  TARE_INLINE static Uints LoadWidened(const std::byte* from) {
    return __builtin_convertvector(Load<Halves>(from), Uints);
  }
  TARE_INLINE static Floats LoadBf16(const std::byte* from) { return As<Floats>(LoadWidened(from) << 16); }
  TARE_INLINE static Ints LoadInt8(const std::byte* from) {
    return __builtin_convertvector(Load<VectorOf<int8_t, kLanes>::Type>(from), Ints);
  }

#if defined(TARE_KERNELS_ARM64)
  // Every phone's library holds this set, though only cores without dot products run it.
  static constexpr bool kIsCompact = true;

  // The baseline has one instruction for each, which compilers do not find.
  TARE_INLINE static Chars LookUp(const int8_t* table, Chars codes) { return Neon::LookUp(table, codes); }
  TARE_INLINE static Floats LoadFp16(const std::byte* from) { return Neon::LoadFp16(from); }
  TARE_INLINE static void StoreFp16(std::byte* to, Floats x) { Neon::StoreFp16(to, x); }
#else
  static Chars LookUp(const int8_t* table, Chars codes) {
    for (size_t i = 0; i < kBytes; ++i) codes[i] = table[codes[i]];
    return codes;
  }

  static constexpr uint32_t kInfinity = 0x7F800000;
  static constexpr uint32_t kBiasGap = (127 - 15) << 23;  // Between the exponents of fp32 and fp16.

  static Floats LoadFp16(const std::byte* from) {
    const Uints half = LoadWidened(from);
    const Uints magnitude = half & 0x7FFF;
    const Uints subnormal = As<Uints>(ToFloats(As<Ints>(magnitude)) * 0x1p-24F);
    const Uints normal = (magnitude << 13) + kBiasGap;
    const Uints bits = magnitude < 0x0400 ? subnormal : magnitude < 0x7C00 ? normal : normal | kInfinity;
    return As<Floats>(bits | (half & 0x8000) << 16);
  }

  static void StoreFp16(std::byte* to, Floats x) {
    const Uints magnitude = As<Uints>(x) & 0x7FFFFFFF;
    // Next to 0.5, fp32 has the spacing of fp16's subnormals, so the addition does the rounding.
    const Uints subnormal = As<Uints>(As<Floats>(magnitude) + 0.5F) - As<uint32_t>(0.5F);
    const Uints normal = Min((magnitude - kBiasGap + 0xFFF + (magnitude >> 13 & 1)) >> 13, Uints{} + 0x7C00);
    const Uints half = magnitude < As<uint32_t>(0x1p-14F) ? subnormal
                       : magnitude <= kInfinity           ? normal
                                                          : normal | 0x200;
    Store(to, __builtin_convertvector(half | (As<Uints>(x) >> 16 & 0x8000), Halves));
  }
#endif

  TARE_INLINE static Chars LowBytes(const Ints* four) {
    const auto narrow = [](Ints a, Ints b) {
      return As<Chars>(__builtin_shufflevector(As<Shorts>(a), As<Shorts>(b), 0, 2, 4, 6, 8, 10, 12, 14));
    };
    return __builtin_shufflevector(narrow(four[0], four[1]), narrow(four[2], four[3]),  //
                                   0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
  }

  // The products of the even bytes and of the odd bytes, each of which fits 16 bits.
  struct Products {
    Shorts even, odd;
  };

  TARE_INLINE static Shorts EvenBytes(Ushorts x) { return As<Shorts>(x << 8) >> 8; }
  TARE_INLINE static Shorts OddBytes(Ushorts x) { return As<Shorts>(x) >> 8; }

  template <Scaling kScaling>
  TARE_INLINE static Products Multiply(const std::byte* word, Ints operand) {
    const auto x = As<Ushorts>(Uints{} + Load<uint32_t>(word));
    const auto weights = As<Ushorts>(operand);
    if constexpr (kScaling == Scaling::kPerBlock) {
      return {EvenBytes(x) * EvenBytes(weights), OddBytes(x) * OddBytes(weights)};
    }
    return {As<Shorts>(x & 0xFF) * EvenBytes(weights), As<Shorts>(x >> 8) * OddBytes(weights)};
  }

  TARE_INLINE static Ints AddPairs(Shorts x) { return (As<Ints>(As<Uints>(x) << 16) >> 16) + (As<Ints>(x) >> 16); }

  static constexpr size_t kPanelsTogether = 1;
  static constexpr ActivationLayout Layout(WeightFormat format, Scaling scaling) {
    return LayoutFor(format, scaling, scaling == Scaling::kPerRow ? ActivationCode::kUint8 : ActivationCode::kInt8, 2);
  }
};

// For levels of up to 6 bits. Each half of a lane sums half of a part's products in 16 bits: at most 16 * 255 * 8 per
// row, and per block 16 * 127 * 16 or 8 * 127 * 32.
template <WeightFormat kFormat, Scaling kScaling>
struct NarrowDot : Portable {
  static constexpr ActivationLayout kActivations = Layout(kFormat, kScaling);

  TARE_INLINE static void Step(Ints* sums, const std::byte* block, size_t step, const Ints* operands) {
    TARE_UNROLL
    for (size_t v = 0; v < 4; ++v) {
      const Products products = Multiply<kScaling>(block + 4 * step, operands[v]);
      sums[v] = As<Ints>(As<Shorts>(sums[v]) + products.even + products.odd);
    }
  }

  TARE_INLINE static Ints Widen(Ints sums) { return AddPairs(As<Shorts>(sums)); }
  TARE_INLINE static Ints AsFactor(Ints numbers) { return numbers; }
  TARE_INLINE static Ints AddTimes(Ints whole, Ints sums, Ints factors) { return whole + Widen(sums) * factors; }
};

template <WeightFormat kFormat, Scaling kScaling>
struct WideDot : Portable {
  static constexpr ActivationLayout kActivations = Layout(kFormat, kScaling);

  TARE_INLINE static void Step(Ints* sums, const std::byte* block, size_t step, const Ints* operands) {
    TARE_UNROLL
    for (size_t v = 0; v < 4; ++v) {
      const Products products = Multiply<kScaling>(block + 4 * step, operands[v]);
      sums[v] += AddPairs(products.even) + AddPairs(products.odd);
    }
  }
};

template <WeightFormat kFormat, Scaling kScaling>
using Multiplier = Matmul<
    std::conditional_t<TraitsOf(kFormat).level_bits() == 8, WideDot<kFormat, kScaling>, NarrowDot<kFormat, kScaling>>,
    kFormat>;

}  // namespace

extern constexpr KernelSet kPortableSet = MakeKernelSet<Portable, Multiplier, kLineOrder>("portable", 0);

}  // namespace tare::kernels
