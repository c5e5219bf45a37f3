#include "backend/graph/elements.h"

#include <cmath>
#include <cstring>

#include "kernels/float16.h"

namespace tare {
namespace {

// NaN and what is out of range give the least integer, as on x86.
template <typename Number>
int64_t ToInteger(Number number) {
  if constexpr (std::is_integral_v<Number>) {
    return number;
  } else {
    return std::abs(number) < 0x1p63 ? static_cast<int64_t>(number) : INT64_MIN;
  }
}

template <typename Stored>
struct PlainElement {
  Stored bits;

  Stored get() const { return bits; }
  static PlainElement Of(auto number) {
    if constexpr (std::is_integral_v<Stored>) return {static_cast<Stored>(ToInteger(number))};
    return {static_cast<Stored>(number)};
  }
};

struct Flag {
  uint8_t bits;

  int get() const { return bits != 0 ? 1 : 0; }
  static Flag Of(auto number) { return {number != 0}; }
};

template <float (*kWiden)(uint16_t), uint16_t (*kRound)(float)>
struct Half {
  uint16_t bits;

  float get() const { return kWiden(bits); }
  static Half Of(auto number) { return {kRound(static_cast<float>(number))}; }
};

// Calls `work` with a value of the struct that holds one element.
void WithElementType(DataType type, const auto& work) {
  using enum DataType;
  switch (type) {
    case kFp32:
      return work(PlainElement<float>());
    case kFp64:
      return work(PlainElement<double>());
    case kFp16:
      return work(Half<Fp16ToFloat, RoundToFp16>());
    case kBf16:
      return work(Half<Bf16ToFloat, RoundToBf16>());
    case kInt64:
      return work(PlainElement<int64_t>());
    case kInt32:
    case kQint32:
      return work(PlainElement<int32_t>());
    case kInt16:
      return work(PlainElement<int16_t>());
    case kQint8:
      return work(PlainElement<int8_t>());
    case kQuint8:
      return work(PlainElement<uint8_t>());
    case kBool:
      return work(Flag());
    case kQcint8:
    case kQcint32:
    case kQcint4:
    case kQbint4:
    case kQdint8:
    case kQhint4:
    case kQbint8:
    case kFirstInPlanes:
      return;  // not plain, so no type rule lets them come here
  }
}

}  // namespace

template <typename Number>
void LoadElements(DataType type, const std::byte* from, size_t step, std::span<Number> numbers) {
  WithElementType(type, [&]<typename Element>(Element) {
    const auto load = [from](size_t index) {
      Element element;
      std::memcpy(&element, from + index * sizeof(Element), sizeof(Element));
      return PlainElement<Number>::Of(element.get()).bits;
    };
    if (step == 0) {
      std::ranges::fill(numbers, load(0));
    } else if (step == 1) {
      for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = load(i);
    } else {
      for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = load(i * step);
    }
  });
}

template <typename Number>
void StoreElements(DataType type, std::span<const Number> numbers, std::byte* to) {
  WithElementType(type, [numbers, to]<typename Element>(Element) {
    for (size_t i = 0; i < numbers.size(); ++i) {
      const Element element = Element::Of(numbers[i]);
      std::memcpy(to + i * sizeof(Element), &element, sizeof(Element));
    }
  });
}

template void LoadElements(DataType, const std::byte*, size_t, std::span<int64_t>);
template void LoadElements(DataType, const std::byte*, size_t, std::span<double>);
template void StoreElements(DataType, std::span<const int64_t>, std::byte*);
template void StoreElements(DataType, std::span<const double>, std::byte*);

}  // namespace tare
