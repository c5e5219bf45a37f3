#include "backend/graph/layout.h"

namespace tare {
namespace {

// The positions that a layout visits, as a number whose digits are its loops. Another layout may be laid over it as
// long as no digit carries.
class Digits {
 public:
  explicit Digits(const Layout& layout) : loops_(layout.strides), result_{.offset = layout.offset} {
    Size weight = 1;
    for (size_t i = loops_.size(); i-- > 0; weight = weight * loops_[i].extent) weights_[i] = weight;
  }

  bool AddOffset(Size offset) {
    if (offset == 0) return true;
    const auto [digit, multiple] = DigitOf(offset);
    reach_[digit] = multiple;
    result_.offset = result_.offset + multiple * loops_[digit].step;
    return multiple.least() >= 0;
  }

  bool AddLoop(const Stride& loop) {
    if (loop.step == 0) return result_.strides.push_back(loop), true;
    const auto [digit, multiple] = DigitOf(loop.step);
    Size extent = loop.extent;
    // A loop that runs through this digit several times goes on in the one before.
    const std::optional<Size> room = digit > 0 ? ExactQuotient(loops_[digit].extent, multiple) : std::nullopt;
    if (const std::optional<Size> laps = room ? ExactQuotient(extent, *room) : std::nullopt; laps && *laps != 1) {
      if (++splits_ > kMaxStrides || !AddLoop({*laps, weights_[digit - 1]})) return false;
      extent = *room;
    }
    reach_[digit] = reach_[digit] + multiple * (extent - 1);
    result_.strides.push_back({extent, multiple * loops_[digit].step});
    return multiple.least() >= 0;
  }

  std::optional<Layout> Finish() const {
    for (size_t i = 1; i < loops_.size(); ++i) {
      if (reach_[i] != 0 && !IsAlwaysAtMost(reach_[i] + 1, loops_[i].extent)) return std::nullopt;
    }
    return result_.strides.overflowed() ? std::nullopt : std::optional(result_.Coalesced());
  }

 private:
  // The most significant digit that moves by a whole number, and by how much.
  std::pair<size_t, Size> DigitOf(Size distance) const {
    for (size_t i = 0; i + 1 < loops_.size(); ++i) {
      if (const std::optional<Size> multiple = ExactQuotient(distance, weights_[i])) return {i, *multiple};
    }
    return {loops_.size() - 1, distance};
  }

  Strides loops_;
  std::array<Size, kMaxStrides> weights_;
  std::array<Size, kMaxStrides> reach_;  // the most that each digit gets to
  Layout result_;
  size_t splits_ = 0;
};

// Takes the innermost `extent` positions off `strides`, if one loop covers them.
std::optional<Stride> TakeInnermost(Strides& strides, Size extent) {
  if (extent == 1) return Stride{1, 1};
  if (strides.empty()) return std::nullopt;
  const Stride last = strides[strides.size() - 1];
  const std::optional<Size> rest = ExactQuotient(last.extent, extent);
  if (!rest) return std::nullopt;
  strides = strides.Part(0, strides.size() - 1);
  if (*rest != 1) strides.push_back({*rest, last.step * extent});
  return Stride{extent, last.step};
}

}  // namespace

Layout Layout::Dense(const Extents& extents) {
  Layout layout;
  for (const Size extent : extents) layout.strides.push_back({extent});
  Size step = 1;
  for (size_t i = extents.size(); i-- > 0; step = step * extents[i]) layout.strides[i].step = step;
  return layout;
}

Layout Layout::Coalesced() const {
  Layout result{.offset = offset};
  for (const Stride& stride : strides) {
    if (stride.extent == 1) continue;
    Stride& last = result.strides[result.strides.size() - 1];
    if (!result.strides.empty() && last.step == stride.step * stride.extent) {
      last = {last.extent * stride.extent, stride.step};
    } else {
      result.strides.push_back(stride);
    }
  }
  return result;
}

bool Layout::IsIdentity(Size count) const { return Coalesced() == Layout{0, {{count, 1}}}.Coalesced(); }

std::optional<Layout> Compose(const Layout& outer, const Layout& inner) {
  const Layout first = inner.Coalesced(), second = outer.Coalesced();
  if (first.strides.size() <= 1) {
    const Size step = first.strides.empty() ? 0 : first.strides[0].step;
    Layout result{.offset = first.offset + second.offset * step};
    for (const Stride& stride : second.strides) result.strides.push_back({stride.extent, stride.step * step});
    return result.Coalesced();
  }
  Digits digits(first);
  const bool fits = digits.AddOffset(second.offset) &&
                    std::ranges::all_of(second.strides, [&](const Stride& loop) { return digits.AddLoop(loop); });
  return fits ? digits.Finish() : std::nullopt;
}

std::optional<Layout> AsMatrices(const Layout& layout, Size rows, Size columns) {
  Layout result = layout.Coalesced();
  const std::optional<Stride> across = TakeInnermost(result.strides, columns);
  const std::optional<Stride> down = TakeInnermost(result.strides, rows);
  if (!across || !down) return std::nullopt;
  result.strides.push_back(*down);
  result.strides.push_back(*across);
  return result.strides.overflowed() ? std::nullopt : std::optional(result);
}

ConcreteLayout ConcreteLayout::Of(const Layout& layout, std::span<const int64_t> sizes) {
  ConcreteLayout walk{.offset = layout.offset.In(sizes)};
  for (const auto& [extent, step] : layout.strides) {
    // A loop that runs once never takes its step, so that step may be anything.
    walk.loops.push_back({static_cast<size_t>(extent.In(sizes)), extent.In(sizes) == 1 ? 1 : step.In(sizes)});
  }
  return walk;
}

}  // namespace tare
