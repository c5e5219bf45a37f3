#include "tools/import/encodings.h"

#include <cmath>

#include "backend/base/float16.h"

namespace tare::tools {
namespace {

using Raw = const uint8_t*;

uint16_t Word(Raw at) { return at[0] | at[1] << 8; }
float Half(Raw at) { return Fp16ToFloat(Word(at)); }

// Field i of `bits` bits, where each run of `stride` bytes is read once for each position within a byte.
int Field(Raw bytes, size_t i, size_t bits, size_t stride) {
  const size_t per_byte = 8 / bits;
  return bytes[i / (stride * per_byte) * stride + i % stride] >> (i / stride % per_byte * bits) & ((1 << bits) - 1);
}

float E2m1(int code) {
  constexpr float kValues[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6};
  return kValues[code];
}

float E8m0(uint8_t code) { return code == 0xFF ? NAN : std::ldexp(1.0F, code - 127); }

float E4m3(uint8_t code) {
  if ((code & 0x7F) == 0x7F) return NAN;
  return Fp16ToFloat((code & 0x80) << 8 | (code & 0x7F) << 7) * 256;  // fp16's exponent is biased by 8 more
}

// Each of these gives value i of a block. The comments list a block's fields, with their bytes.

float F32(Raw b, size_t) { return std::bit_cast<float>(Word(b) | uint32_t{Word(b + 2)} << 16); }
float F16(Raw b, size_t) { return Half(b); }
float Bf16(Raw b, size_t) { return Bf16ToFloat(Word(b)); }
float Fp4Pairs(Raw b, size_t i) { return E2m1(Field(b, i, 4, 1)); }

// scale 2, codes
float Q40(Raw b, size_t i) { return Half(b) * (Field(b + 2, i, 4, 16) - 8); }
float Q80(Raw b, size_t i) { return Half(b) * static_cast<int8_t>(b[2 + i]); }
float Iq4Nl(Raw b, size_t i) {
  constexpr int8_t kLevels[] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
  return Half(b) * kLevels[Field(b + 2, i, 4, 16)];
}

// scale 2, minimum 2 (in Q4_1 and Q5_1), fifth bits 4 (in Q5_0 and Q5_1), codes 16
int FiveBits(Raw b, size_t i) { return Field(b + 4, i, 4, 16) | Field(b, i, 1, 1) << 4; }
float Q41(Raw b, size_t i) { return Half(b) * Field(b + 4, i, 4, 16) + Half(b + 2); }
float Q50(Raw b, size_t i) { return Half(b) * (FiveBits(b + 2, i) - 16); }
float Q51(Raw b, size_t i) { return Half(b) * FiveBits(b + 4, i) + Half(b + 2); }

// factors 16, codes 64, scale 2, scale of minima 2
float Q2K(Raw b, size_t i) {
  return Half(b + 80) * (b[i / 16] & 15) * Field(b + 16, i, 2, 32) - Half(b + 82) * (b[i / 16] >> 4);
}

// third bits 32, codes 64, low and high bits of factors 8 and 4, scale 2
float Q3K(Raw b, size_t i) {
  const int factor = (Field(b + 96, i / 16, 4, 8) | Field(b + 104, i / 16, 2, 4) << 4) - 32;
  return Half(b + 108) * factor * ((Field(b + 32, i, 2, 32) | Field(b, i, 1, 32) << 2) - 4);
}

// scale 2, scale of minima 2, then 12 bytes that hold eight 6-bit factors and eight 6-bit minima
float ScaleWithMinimum(Raw b, size_t i, int code) {
  const size_t part = i / 32;
  const auto six_bits = [&](size_t kind) {
    const uint8_t first = b[4 + 4 * kind + part % 4];
    return part < 4 ? first & 63 : (b[12 + part % 4] >> (4 * kind) & 15) | (first >> 6) << 4;
  };
  return Half(b) * six_bits(0) * code - Half(b + 2) * six_bits(1);
}
// then fifth bits 32 (in Q5_K), codes 128
float Q4K(Raw b, size_t i) { return ScaleWithMinimum(b, i, Field(b + 16, i, 4, 32)); }
float Q5K(Raw b, size_t i) { return ScaleWithMinimum(b, i, Field(b + 48, i, 4, 32) | Field(b + 16, i, 1, 32) << 4); }

// low bits 128, high bits 64, factors 16, scale 2
float Q6K(Raw b, size_t i) {
  return Half(b + 208) * static_cast<int8_t>(b[192 + i / 16]) *
         ((Field(b, i, 4, 64) | Field(b + 128, i, 2, 32) << 4) - 32);
}

// exponent 1, codes 16
float Mxfp4(Raw b, size_t i) { return E8m0(b[0]) * E2m1(Field(b + 1, i, 4, 16)); }
// scales 4, codes 32. GGUF reads a scale without its sign, and its NaN as zero.
float Nvfp4(Raw b, size_t i) {
  const uint8_t scale = b[i / 16] & 0x7F;
  return scale == 0x7F ? 0 : E4m3(scale) * E2m1(Field(b + 4, i, 4, 8));
}

template <float (*kValueAt)(Raw, size_t), size_t kValues, size_t kBytes>
constexpr Encoding Blocks(std::string_view name, std::optional<DataType> twin = {}, float (*scale)(uint8_t) = nullptr) {
  const auto decode = [](const uint8_t* __restrict blocks, size_t count, float* __restrict values) {
    for (size_t block = 0; block < count; ++block) {
      for (size_t i = 0; i < kValues; ++i) values[block * kValues + i] = kValueAt(blocks + block * kBytes, i);
    }
  };
  return {name, kValues, kBytes, decode, scale, twin};
}

}  // namespace

constexpr Encoding kF32 = Blocks<F32, 1, 4>("F32");
constexpr Encoding kF16 = Blocks<F16, 1, 2>("F16");
constexpr Encoding kBf16 = Blocks<Bf16, 1, 2>("BF16");
constexpr Encoding kMxfp4Apart = Blocks<Fp4Pairs, 32, 16>("MXFP4", {}, E8m0);
constexpr Encoding kNvfp4Apart = Blocks<Fp4Pairs, 16, 8>("NVFP4", {}, E4m3);

Result<const Encoding*> GgufEncoding(uint32_t type) {
  static constexpr std::pair<uint32_t, Encoding> kKnown[] = {
      {0, kF32},
      {1, kF16},
      {2, Blocks<Q40, 32, 18>("Q4_0", DataType::kQhint4)},
      {3, Blocks<Q41, 32, 20>("Q4_1")},
      {6, Blocks<Q50, 32, 22>("Q5_0")},
      {7, Blocks<Q51, 32, 24>("Q5_1")},
      {8, Blocks<Q80, 32, 34>("Q8_0", DataType::kQbint8)},
      {10, Blocks<Q2K, 256, 84>("Q2_K")},
      {11, Blocks<Q3K, 256, 110>("Q3_K")},
      {12, Blocks<Q4K, 256, 144>("Q4_K")},
      {13, Blocks<Q5K, 256, 176>("Q5_K")},
      {14, Blocks<Q6K, 256, 210>("Q6_K")},
      {20, Blocks<Iq4Nl, 32, 18>("IQ4_NL")},
      {30, kBf16},
      {39, Blocks<Mxfp4, 32, 17>("MXFP4")},
      {40, Blocks<Nvfp4, 64, 36>("NVFP4")},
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
  return Unsupported("has type ", name, ", which Tare does not read; Q4_0 and Q8_0 files carry over best");
}

}  // namespace tare::tools
