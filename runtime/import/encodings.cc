#include "runtime/import/encodings.h"

#include <cmath>

#include "kernels/float16.h"
#include "runtime/import/blocks.h"

namespace tare::importer {
namespace {

using kernels::WeightFormat;

float E2m1(int code) {
  constexpr float kValues[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6};
  return kValues[code];
}

float E8m0(uint8_t code) { return code == 0xFF ? NAN : std::ldexp(1.0F, code - 127); }

float E4m3(uint8_t code) {
  if ((code & 0x7F) == 0x7F) return NAN;
  return Fp16ToFloat((code & 0x80) << 8 | (code & 0x7F) << 7) * 256;  // fp16's exponent is biased by 8 more
}

// Each of these gives value i of a block.

float F32(Raw b, size_t) { return std::bit_cast<float>(Word(b) | uint32_t{Word(b + 2)} << 16); }
float F16(Raw b, size_t) { return Fp16ToFloat(Word(b)); }
float Bf16(Raw b, size_t) { return Bf16ToFloat(Word(b)); }
float Fp4Pairs(Raw b, size_t i) { return E2m1(Field(b, i, 4, 1)); }

// scales 4, codes 32. GGUF reads a scale without its sign, and its NaN as zero.
float Nvfp4(Raw b, size_t i) {
  const uint8_t scale = b[i / 16] & 0x7F;
  return scale == 0x7F ? 0 : E4m3(scale) * E2m1(Field(b + 4, i, 4, 8));
}

// The blocks that convert exactly, as blocks.h describes them. The comments list a block's fields, with their bytes.

// scale 2, codes
template <WeightFormat kExact>
struct Nibbles {
  static constexpr WeightFormat kFormat = kExact;
  static int Code(Raw b, size_t i) { return Field(b + 2, i, 4, 16); }
  static Record RecordOf(Raw b) { return {Word(b)}; }
};
struct Q80 {
  static constexpr WeightFormat kFormat = WeightFormat::kQb8;
  static int Code(Raw b, size_t i) { return b[2 + i]; }
  static Record RecordOf(Raw b) { return {Word(b)}; }
};

// scale 2, minimum 2 (in Q4_1 and Q5_1), fifth bits 4 (in Q5_0 and Q5_1), codes 16
int FiveBits(Raw b, size_t i) { return Field(b + 4, i, 4, 16) | Field(b, i, 1, 1) << 4; }
struct Q41 {
  static constexpr WeightFormat kFormat = WeightFormat::kQm4;
  static int Code(Raw b, size_t i) { return Field(b + 4, i, 4, 16); }
  static Record RecordOf(Raw b) { return {Word(b), Word(b + 2)}; }
};
struct Q50 {
  static constexpr WeightFormat kFormat = WeightFormat::kQh5;
  static int Code(Raw b, size_t i) { return FiveBits(b + 2, i); }
  static Record RecordOf(Raw b) { return {Word(b)}; }
};
struct Q51 : Q41 {
  static constexpr WeightFormat kFormat = WeightFormat::kQm5;
  static int Code(Raw b, size_t i) { return FiveBits(b + 4, i); }
};

// factors 16, codes 64, scale 2, scale of minima 2. K-quants subtract their minima.
struct Q2K {
  static constexpr WeightFormat kFormat = WeightFormat::kQk2;
  static int Code(Raw b, size_t i) { return Field(b + 16, i, 2, 32); }
  static Record RecordOf(Raw b) {
    return {Word(b + 80), Word(b + 82), ForParts([b](size_t part) { return b[part] & 15; }),
            ForParts([b](size_t part) { return -(b[part] >> 4); })};
  }
};

// third bits 32, codes 64, low and high bits of factors 8 and 4, scale 2
struct Q3K {
  static constexpr WeightFormat kFormat = WeightFormat::kQk3;
  static int Code(Raw b, size_t i) { return Field(b + 32, i, 2, 32) | Field(b, i, 1, 32) << 2; }
  static Record RecordOf(Raw b) {
    const auto factor = [b](size_t part) { return (Field(b + 96, part, 4, 8) | Field(b + 104, part, 2, 4) << 4) - 32; };
    return {.scale = Word(b + 108), .factors = ForParts(factor)};
  }
};

// scale 2, scale of minima 2, eight 6-bit factors and eight 6-bit minima 12, fifth bits 32 (in Q5_K), codes 128
struct Q4K {
  static constexpr WeightFormat kFormat = WeightFormat::kQk4;
  static int Code(Raw b, size_t i) { return Field(b + 16, i, 4, 32); }
  static Record RecordOf(Raw b) {
    const auto six_bits = [b](size_t kind, size_t part) {
      const uint8_t first = b[4 + 4 * kind + part % 4];
      return part < 4 ? first & 63 : (b[12 + part % 4] >> (4 * kind) & 15) | (first >> 6) << 4;
    };
    return {Word(b), Word(b + 2), ForParts([&](size_t part) { return six_bits(0, part); }),
            ForParts([&](size_t part) { return -six_bits(1, part); })};
  }
};
struct Q5K : Q4K {
  static constexpr WeightFormat kFormat = WeightFormat::kQk5;
  static int Code(Raw b, size_t i) { return Field(b + 48, i, 4, 32) | Field(b + 16, i, 1, 32) << 4; }
};

// low bits 128, high bits 64, factors 16, scale 2
struct Q6K {
  static constexpr WeightFormat kFormat = WeightFormat::kQk6;
  static int Code(Raw b, size_t i) { return Field(b, i, 4, 64) | Field(b + 128, i, 2, 32) << 4; }
  static Record RecordOf(Raw b) {
    return {.scale = Word(b + 208), .factors = ForParts([b](size_t part) { return b[192 + part]; })};
  }
};

// exponent 1, codes 16. qf4's levels are doubled, and bf16 holds half of every such scale.
struct Mxfp4 {
  static constexpr WeightFormat kFormat = WeightFormat::kQf4;
  static int Code(Raw b, size_t i) { return Field(b + 1, i, 4, 16); }
  static Record RecordOf(Raw b) { return {TruncateToBf16(E8m0(b[0]) / 2)}; }
};
struct Mxfp4Apart : Mxfp4 {
  static int Code(Raw b, size_t i) { return Field(b, i, 4, 1); }
};

template <float (*kValueAt)(Raw, size_t), size_t kValues, size_t kBytes>
constexpr Encoding Values(std::string_view name, float (*scale)(uint8_t) = nullptr) {
  const auto decode = [](const uint8_t* __restrict blocks, size_t count, float* __restrict values) {
    for (size_t block = 0; block < count; ++block) {
      for (size_t i = 0; i < kValues; ++i) values[block * kValues + i] = kValueAt(blocks + block * kBytes, i);
    }
  };
  return {name, kValues, kBytes, decode, scale};
}

template <class Layout, size_t kBytes>
constexpr Encoding Blocks(std::string_view name) {
  using Codec = BlockCodec<Layout, kBytes>;
  return {name, Codec::kValues, kBytes, Codec::Decode, nullptr, TypeOf(Layout::kFormat), Codec::Split};
}

}  // namespace

constexpr Encoding kF32 = Values<F32, 1, 4>("F32");
constexpr Encoding kF16 = Values<F16, 1, 2>("F16");
constexpr Encoding kBf16 = Values<Bf16, 1, 2>("BF16");
constexpr Encoding kMxfp4Apart = [] {
  Encoding encoding = Values<Fp4Pairs, 32, 16>("MXFP4", E8m0);
  encoding.exact_type = TypeOf(Mxfp4Apart::kFormat);
  encoding.split = BlockCodec<Mxfp4Apart, 16>::Split;
  return encoding;
}();
constexpr Encoding kNvfp4Apart = Values<Fp4Pairs, 16, 8>("NVFP4", E4m3);

Result<const Encoding*> GgufEncoding(uint32_t type) {
  static constexpr std::pair<uint32_t, Encoding> kKnown[] = {
      {0, kF32},
      {1, kF16},
      {2, Blocks<Nibbles<WeightFormat::kQh4>, 18>("Q4_0")},
      {3, Blocks<Q41, 20>("Q4_1")},
      {6, Blocks<Q50, 22>("Q5_0")},
      {7, Blocks<Q51, 24>("Q5_1")},
      {8, Blocks<Q80, 34>("Q8_0")},
      {10, Blocks<Q2K, 84>("Q2_K")},
      {11, Blocks<Q3K, 110>("Q3_K")},
      {12, Blocks<Q4K, 144>("Q4_K")},
      {13, Blocks<Q5K, 176>("Q5_K")},
      {14, Blocks<Q6K, 210>("Q6_K")},
      {20, Blocks<Nibbles<WeightFormat::kQn4>, 18>("IQ4_NL")},
      {30, kBf16},
      {39, Blocks<Mxfp4, 17>("MXFP4")},
      {40, Values<Nvfp4, 64, 36>("NVFP4")},
  };
  static constexpr std::pair<uint32_t, std::string_view> kRefused[] = {
      {9, "Q8_1"},   {15, "Q8_K"},   {16, "IQ2_XXS"}, {17, "IQ2_XS"}, {18, "IQ3_XXS"}, {19, "IQ1_S"},  {21, "IQ3_S"},
      {22, "IQ2_S"}, {23, "IQ4_XS"}, {24, "I8"},      {25, "I16"},    {26, "I32"},     {27, "I64"},    {28, "F64"},
      {29, "IQ1_M"}, {34, "TQ1_0"},  {35, "TQ2_0"},   {41, "Q1_0"},   {42, "Q2_0"},    {43, "F8_E4M3"}};
  for (const auto& [number, encoding] : kKnown) {
    if (number == type) return &encoding;
  }
  std::string name = Concat(type);
  for (const auto& [number, known_as] : kRefused) {
    if (number == type) name = known_as;
  }
  return Unsupported("has type ", name, ", which Tare does not read; Q4_0, Q8_0 and the K-quants carry over unchanged");
}

}  // namespace tare::importer
