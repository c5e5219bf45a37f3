// Attention over pages of fp16 keys and values, as two matrix products around a softmax.
//
// The keys are cut into segments at fixed places. Each has a softmax of its own, and they are merged in order. So
// threads can share one token's segments, and a row's bits are the same alone as in a prompt.
#pragma once

#include "kernels/decoder_kernels.h"
#include "kernels/exp.h"
#include "kernels/float_product.h"
#include "kernels/vector.h"

namespace tare::kernels {
namespace {

// The head size must be whole vectors.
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

  static void AttendSegment(const SegmentArgs& args) {
    const Attention attention(args);
    attention.Score();
    for (size_t row = 0; row < args.rows; ++row) attention.Exponentiate(row);
    size_t column = 0;
    for (; column + kStrip <= args.head_size; column += kStrip) attention.AddValues<kVectors>(column);
    for (; column < args.head_size; column += kLanes) attention.AddValues<1>(column);
  }

  static void MergeSegment(const float* segment, size_t rows, size_t size, float* merged) {
    for (size_t row = 0; row < rows; ++row, segment += PartialFloats(size), merged += PartialFloats(size)) {
      const auto added = Load<SoftmaxTotals>(segment + size), before = Load<SoftmaxTotals>(merged + size);
      const float greatest = Max(added.greatest, before.greatest);
      const Floats gain = ExpOfNegative<Isa>(Isa::Splat(added.greatest - greatest));
      const Floats rescale = ExpOfNegative<Isa>(Isa::Splat(before.greatest - greatest));
      for (size_t i = 0; i < size; i += kLanes)
        Store(merged + i, Isa::MulAdd(Load<Floats>(segment + i), gain, Load<Floats>(merged + i) * rescale));
      Store(merged + size, SoftmaxTotals{greatest, added.sum * gain[0] + before.sum * rescale[0]});
    }
  }

 private:
  using Floats = typename Isa::Floats;

  static constexpr size_t kLanes = Isa::kLanes;
  static constexpr size_t kHalf = sizeof(uint16_t);
  // A tile of sums takes three quarters of the registers.
  static constexpr size_t kRows = Isa::kRegisters * 3 / 16, kVectors = 4;
  static constexpr size_t kStrip = kVectors * kLanes;
  // As many as fill 16 KiB, widened, for a strip of columns.
  static constexpr size_t kWidenedTokens = Min(4096 / kStrip, kSegmentTokens);
  static_assert(kStrip <= kMaxBandLanes);

  explicit Attention(const SegmentArgs& args)
      : args_(args),
        size_(args.head_size),
        keys_(VisibleKeys(args.rows - 1)),
        scores_(args.scratch),
        widened_(scores_ + args.rows * kSegmentTokens) {}

  // How many of this segment's keys lie before a row's sliding window.
  size_t KeysBeforeWindow(size_t row) const {
    const size_t hidden = HiddenKeys(args_.first_token_keys + row / args_.token_rows, args_.window);
    return Min(hidden - Min(hidden, args_.first_key), kSegmentTokens);
  }

  // How many lie before the window or in it, up to the row's own token.
  size_t VisibleKeys(size_t row) const {
    const size_t visible = args_.first_token_keys + row / args_.token_rows;
    return Min(visible - Min(visible, args_.first_key), kSegmentTokens);
  }

  // The page that holds one of this segment's keys, or a later one's. Past the last key it is the last page.
  const std::byte* Page(size_t key) const {
    const size_t last_key = args_.first_token_keys + (args_.rows - 1) / args_.token_rows - 1;
    return args_.pages[Min(args_.first_key + key, last_key) / kPageTokens] + args_.page_offset;
  }

  // Calls `body(top, height)` for each tile, with the height as a constant.
  TARE_INLINE void ForEachTile(auto body) const {
    for (size_t top = 0; top < args_.rows; top += kRows)
      WithCount<kRows>(Min(kRows, args_.rows - top), [&](auto height) TARE_INLINE_LAMBDA { body(top, height); });
  }

  // The right side of a product, as pages hold it. Each line that is read fetches one that is read in the next phase:
  // keys their values, and values the next segment's keys.
  struct Halves {
    const std::byte* vectors[kVectors];  // Of row 0.
    size_t row_bytes;
    ptrdiff_t to_next_phase;

    TARE_INLINE Floats operator()(size_t row, size_t v) const {
      const std::byte* at = vectors[v] + row * row_bytes;
      if (v * kLanes * kHalf % kLineBytes == 0) __builtin_prefetch(at + to_next_phase, /*write=*/0, /*locality=*/2);
      return Isa::LoadFp16(at);
    }
  };

  // The same, converted once for several tiles.
  struct Widened {
    const float* rows;

    TARE_INLINE Floats operator()(size_t row, size_t v) const { return Load<Floats>(rows + row * kStrip + v * kLanes); }
  };

  template <size_t kWidth>
  TARE_INLINE static void Widen(const Halves halves, size_t rows, float* to) {
    for (size_t row = 0; row < rows; ++row) {
      TARE_UNROLL
      for (size_t v = 0; v < kWidth; ++v) Store(to + row * kStrip + v * kLanes, halves(row, v));
    }
  }

  Halves Keys(size_t first) const {
    Halves keys = {.row_bytes = kPageTokens * kHalf, .to_next_phase = static_cast<ptrdiff_t>(PageBytes(size_) / 2)};
    for (size_t v = 0, key = first; v < kVectors; ++v, key += kLanes)
      keys.vectors[v] = Page(key) + key % kPageTokens * kHalf;
    return keys;
  }

  // From a token to the end of its page.
  Halves Values(size_t token, size_t column) const {
    const std::byte* page = Page(token) + PageBytes(size_) / 2;
    const auto to_next = reinterpret_cast<intptr_t>(Page(token + kSegmentTokens)) - reinterpret_cast<intptr_t>(page);
    Halves values = {.row_bytes = size_ * kHalf, .to_next_phase = to_next};
    for (size_t v = 0; v < kVectors; ++v)
      values.vectors[v] = page + (token % kPageTokens * size_ + column + v * kLanes) * kHalf;
    return values;
  }

  // output [kHeight, kWidth vectors] = left [kHeight, depth] times right, plus what it held if `continues`.
  template <size_t kHeight, size_t kWidth>
  [[gnu::noinline]] static void Multiply(const float* left, size_t left_step, size_t depth, const auto right,
                                         bool continues, float* output, size_t output_step) {
    const auto at = [&](size_t i) { return output + i / kWidth * output_step + i % kWidth * kLanes; };
    Floats sums[kHeight][kWidth];
    TARE_UNROLL
    for (size_t i = 0; i < kHeight * kWidth; ++i)
      sums[i / kWidth][i % kWidth] = continues ? Load<Floats>(at(i)) : Floats{};
    AddProduct<Isa>(left, left_step, depth, right, sums);
    TARE_UNROLL
    for (size_t i = 0; i < kHeight * kWidth; ++i) Store(at(i), sums[i / kWidth][i % kWidth]);
  }

  void Score() const {
    for (size_t key = skipped_; key < keys_; key += kStrip) {
      const auto score = [&](auto keys) TARE_INLINE_LAMBDA {
        ForEachTile([&](size_t top, auto height) TARE_INLINE_LAMBDA {
          Multiply<height(), kVectors>(args_.queries + top * size_, size_, size_, keys, false,
                                       scores_ + top * kSegmentTokens + key, kSegmentTokens);
        });
      };
      if (args_.rows <= kRows) {
        score(Keys(key));
      } else {
        Widen<kVectors>(Keys(key), size_, widened_);
        score(Widened{widened_});
      }
    }
  }

  // Turns a row's scores into weights, which are not yet divided by their sum.
  void Exponentiate(size_t row) const {
    float* const scores = scores_ + row * kSegmentTokens;
    const size_t visible = VisibleKeys(row), padded = DivideRoundingUp(visible, kStrip) * kStrip;
    for (size_t key = visible; key < padded; ++key) scores[key] = -__builtin_inff();
    for (size_t key = KeysBeforeWindow(row); key > 0; --key) scores[key - 1] = -__builtin_inff();
    Floats most = Isa::Splat(-__FLT_MAX__), sums = {};
    for (const float* at = scores; at < scores + padded; at += kStrip) {
      const auto pair = [at](size_t v) {
        return Isa::AtLeast(Load<Floats>(at + v * kLanes), Load<Floats>(at + (v + 1) * kLanes));
      };
      most = Isa::AtLeast(Isa::AtLeast(pair(0), pair(2)), most);
    }
    const float greatest = ReduceLanes(most, [](auto a, auto b) { return Max(a, b); });
    for (float* at = scores; at < scores + padded; at += kStrip) {
      Floats weights[kVectors];
      TARE_UNROLL
      for (size_t v = 0; v < kVectors; ++v) weights[v] = ExpOfNegative<Isa>(Load<Floats>(at + v * kLanes) - greatest);
      TARE_UNROLL
      for (size_t v = 0; v < kVectors; ++v) Store(at + v * kLanes, weights[v]);
      sums += (weights[0] + weights[1]) + (weights[2] + weights[3]);
    }
    Store(Output(row) + size_, SoftmaxTotals{greatest, ReduceLanes(sums, [](auto a, auto b) { return a + b; })});
  }

  float* Output(size_t row) const { return args_.partials + row * PartialFloats(size_); }

  template <size_t kWidth>
  void AddValues(size_t column) const {
    // Every row of a tile takes the tokens that its first one sees. Each then takes the rest of its own.
    const auto add = [&](size_t first, size_t count, auto values_from) TARE_INLINE_LAMBDA {
      const auto seen = [&](size_t row) { return Min(Max(VisibleKeys(row), first), first + count); };
      ForEachTile([&](size_t top, auto height) TARE_INLINE_LAMBDA {
        const size_t shared = sees_all_ ? first + count : seen(top);
        Multiply<height(), kWidth>(scores_ + top * kSegmentTokens + first, kSegmentTokens, shared - first,
                                   values_from(first), first != skipped_, Output(top) + column, PartialFloats(size_));
        for (size_t row = top + 1; shared != first + count && row < top + height(); ++row) {
          Multiply<1, kWidth>(scores_ + row * kSegmentTokens + shared, 0, seen(row) - shared, values_from(shared), true,
                              Output(row) + column, 0);
        }
      });
    };
    const size_t step = args_.rows <= kRows ? kPageTokens : kWidenedTokens;
    for (size_t first = skipped_; first < keys_; first += step) {
      const size_t count = Min(step, keys_ - first);
      if (args_.rows <= kRows) {
        add(first, count, [&](size_t token) { return Values(token, column); });
        continue;
      }
      for (size_t i = 0; i < count; i += kPageTokens)
        Widen<kWidth>(Values(first + i, column), Min(kPageTokens, count - i), widened_ + i * kStrip);
      add(first, count, [&](size_t token) { return Widened{widened_ + (token - first) * kStrip}; });
    }
  }

  const SegmentArgs args_;
  const size_t size_;  // Of a head.
  const size_t keys_;  // That the last row sees, at least 1.
  const size_t skipped_ =
      KeysBeforeWindow(0) / kMaxBandLanes * kMaxBandLanes;  // Whole pages and strips that no row sees.
  const bool sees_all_ = VisibleKeys(0) == keys_;
  float* const scores_;   // [rows, kSegmentTokens]
  float* const widened_;  // [a strip's depth, kStrip]
};

// A head size that `Widest` does not divide takes narrower vectors.
template <class Isa, class Widest>
void AttendSegment(const SegmentArgs& args) {
  (args.head_size % Widest::kLanes == 0 ? Attention<Widest>::AttendSegment : Attention<Isa>::AttendSegment)(args);
}

}  // namespace
}  // namespace tare::kernels
