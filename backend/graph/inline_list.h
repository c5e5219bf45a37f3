#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

namespace tare {

// A short list that never allocates. Items past its capacity are dropped, and set overflowed().
template <typename T, size_t kCapacity>
class InlineList {
 public:
  constexpr InlineList() = default;
  InlineList(std::initializer_list<T> items) {
    for (const T& item : items) push_back(item);
  }

  template <typename Range>
  static InlineList Of(const Range& items) {
    InlineList list;
    for (const auto& item : items) list.push_back(item);
    return list;
  }

  void push_back(const T& item) {
    overflowed_ |= size_ == kCapacity;
    if (size_ < kCapacity) items_[size_++] = item;
  }

  // This list, with `items` in place of those in [first, end).
  InlineList Spliced(size_t first, size_t end, const InlineList& items) const {
    InlineList list;
    for (size_t i = 0; i < first && i < size_; ++i) list.push_back(items_[i]);
    for (const T& item : items) list.push_back(item);
    for (size_t i = end; i < size_; ++i) list.push_back(items_[i]);
    list.overflowed_ |= overflowed_ || items.overflowed_;
    return list;
  }

  InlineList Part(size_t first, size_t end) const { return Spliced(end, size_, {}).Spliced(0, first, {}); }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  bool overflowed() const { return overflowed_; }
  const T* begin() const { return items_.data(); }
  const T* end() const { return begin() + size_; }
  // An index that a damaged model made up still lands inside the list's own memory.
  T& operator[](size_t index) { return items_[index % kCapacity]; }
  const T& operator[](size_t index) const { return items_[index % kCapacity]; }

  friend bool operator==(const InlineList&, const InlineList&) = default;

 private:
  std::array<T, kCapacity> items_{};
  uint8_t size_ = 0;
  bool overflowed_ = false;
};

}  // namespace tare
