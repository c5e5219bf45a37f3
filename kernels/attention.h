// Attention of one token over pages of keys and values. The softmax is taken page by page, rescaling what came before
// whenever a greater score turns up, so no memory grows with the context.
#pragma once

#include "kernels/decoder_kernels.h"
#include "kernels/exp.h"
#include "kernels/float_product.h"
#include "kernels/vector.h"

namespace tare::kernels {
namespace {

template <class Isa>
class Attention {
 public:
  static void StoreToken(const float* key, const float* value, size_t head_size, size_t slot, std::byte* page) {
    std::byte* values = page + PageBytes(head_size) / 2 + slot * head_size * kHalf;
    for (size_t first = 0; first < head_size; first += kLanes) {
      Isa::StoreFp16(values + first * kHalf, Load<Floats>(value + first));
      std::byte halves[kLanes * kHalf];
      Isa::StoreFp16(halves, Load<Floats>(key + first));
      TARE_UNROLL
      for (size_t i = 0; i < kLanes; ++i) {
        std::memcpy(page + ((first + i) * kPageTokens + slot) * kHalf, halves + i * kHalf, kHalf);
      }
    }
  }

  static void Attend(const AttendArgs& args) {
    static_assert(kMaxAttendHeads == 3);
    (args.heads == 1 ? AttendWith<1> : args.heads == 2 ? AttendWith<2> : AttendWith<3>)(args);
  }

 private:
  using Floats = typename Isa::Floats;

  static constexpr size_t kLanes = Isa::kLanes;
  static constexpr size_t kPageVectors = kPageTokens / kLanes;
  static constexpr size_t kHalf = sizeof(uint16_t);

  // One head's softmax so far.
  struct Softmax {
    float greatest = -__FLT_MAX__;
    Floats sums = {};

    // Turns a page's scores into weights, and returns the factor for the weights before them.
    TARE_INLINE float Add(Floats (&scores)[kPageVectors], size_t tokens, float scale, float* weights) {
      typename Isa::Ints lanes;
      for (size_t i = 0; i < kLanes; ++i) lanes[i] = i;
      Floats most = Isa::Splat(greatest);
      TARE_UNROLL
      for (size_t v = 0; v < kPageVectors; ++v) {
        scores[v] =
            lanes < static_cast<int32_t>(tokens - v * kLanes) ? scores[v] * scale : Isa::Splat(-__builtin_inff());
        most = Max(scores[v], most);
      }
      const float before = greatest;
      greatest = Fold(most, [](auto a, auto b) { return Max(a, b); });
      const Floats fade = ExpOfNegative<Isa>(Isa::Splat(before - greatest));
      sums *= fade;
      TARE_UNROLL
      for (size_t v = 0; v < kPageVectors; ++v) {
        const Floats weight = ExpOfNegative<Isa>(scores[v] - greatest);
        sums += weight;
        Store(weights + v * kLanes, weight);
      }
      return fade[0];
    }
  };

  // For AddProduct: a matrix of fp16 numbers.
  TARE_INLINE static auto Halves(const std::byte* rows, size_t row_stride) {
    return [=](size_t i, size_t v) { return Isa::LoadFp16(rows + (i * row_stride + v * kLanes) * kHalf); };
  }

  // Adds a page's values to kVectors of each head's output, from `first` on.
  template <size_t kHeads, size_t kVectors>
  TARE_INLINE static void AddValues(const AttendArgs& args, const std::byte* values, size_t tokens, size_t first,
                                    const float* weights, const float (&fades)[kHeads]) {
    const auto at = [&](size_t i) {
      return args.output + i / kVectors * args.head_size + first + i % kVectors * kLanes;
    };
    Floats sums[kHeads][kVectors];
    TARE_UNROLL
    for (size_t i = 0; i < kHeads * kVectors; ++i)
      sums[i / kVectors][i % kVectors] = Load<Floats>(at(i)) * fades[i / kVectors];
    AddProduct<Isa>(weights, kPageTokens, tokens, Halves(values + first * kHalf, args.head_size), sums);
    TARE_UNROLL
    for (size_t i = 0; i < kHeads * kVectors; ++i) Store(at(i), sums[i / kVectors][i % kVectors]);
  }

  template <size_t kHeads>
  static void AttendWith(const AttendArgs args) {
    const size_t size = args.head_size;
    const float scale = 1 / __builtin_sqrtf(static_cast<float>(size));
    std::memset(args.output, 0, kHeads * size * sizeof(float));
    Softmax softmaxes[kHeads];
    for (size_t done = 0; done < args.tokens; done += kPageTokens) {
      const std::byte* keys = args.pages[done / kPageTokens] + args.page_offset;
      const std::byte* values = keys + PageBytes(size) / 2;
      const size_t tokens = Min(kPageTokens, args.tokens - done);

      Floats scores[kHeads][kPageVectors] = {};
      AddProduct<Isa>(args.queries, size, size, Halves(keys, kPageTokens), scores);
      float weights[kHeads * kPageTokens], fades[kHeads];
      TARE_UNROLL
      for (size_t head = 0; head < kHeads; ++head) {
        fades[head] = softmaxes[head].Add(scores[head], tokens, scale, weights + head * kPageTokens);
      }

      size_t first = 0;
      for (; first + 4 * kLanes <= size; first += 4 * kLanes)
        AddValues<kHeads, 4>(args, values, tokens, first, weights, fades);
      for (; first < size; first += kLanes) AddValues<kHeads, 1>(args, values, tokens, first, weights, fades);
    }
    for (size_t head = 0; head < kHeads; ++head) {
      const float share = 1 / Fold(softmaxes[head].sums, [](auto a, auto b) { return a + b; });
      for (float* at = args.output + head * size; at < args.output + (head + 1) * size; at += kLanes) {
        Store(at, Load<Floats>(at) * share);
      }
    }
  }
};

}  // namespace
}  // namespace tare::kernels
