#include "backend/compiler/arena.h"

#include <map>
#include <set>

namespace tare {
namespace {

// Best fit over a range that grows as needed. Each call takes time logarithmic in the number of gaps.
class FreeList {
 public:
  uint64_t Take(uint64_t size) {
    const auto fitting = by_size_.lower_bound({size, 0});
    auto gap = fitting != by_size_.end() ? by_offset_.find(fitting->second) : GapEndingAt(end_);
    uint64_t offset = end_;
    if (gap != by_offset_.end()) {
      offset = gap->first;
      if (const uint64_t gap_size = Remove(gap); gap_size > size) Add(offset + size, gap_size - size);
    }
    end_ = std::max(end_, offset + size);
    return offset;
  }

  void Give(uint64_t offset, uint64_t size) {
    if (const auto next = by_offset_.find(offset + size); next != by_offset_.end()) size += Remove(next);
    if (const auto previous = GapEndingAt(offset); previous != by_offset_.end()) {
      offset = previous->first;
      size += Remove(previous);
    }
    Add(offset, size);
  }

  uint64_t end() const { return end_; }

 private:
  using Gaps = std::map<uint64_t, uint64_t>;  // offset to size

  Gaps::iterator GapEndingAt(uint64_t end) {
    auto gap = by_offset_.lower_bound(end);
    if (gap == by_offset_.begin()) return by_offset_.end();
    --gap;
    return gap->first + gap->second == end ? gap : by_offset_.end();
  }

  void Add(uint64_t offset, uint64_t size) {
    by_offset_.emplace(offset, size);
    by_size_.emplace(size, offset);
  }

  // Returns its size.
  uint64_t Remove(Gaps::iterator gap) {
    const auto [offset, size] = *gap;
    by_size_.erase({size, offset});
    by_offset_.erase(gap);
    return size;
  }

  Gaps by_offset_;
  std::set<std::pair<uint64_t, uint64_t>> by_size_;  // size, offset
  uint64_t end_ = 0;
};

// Windowed operators keep a pointer for each tap of each output pixel.
uint64_t IndirectionBytes(const Node& node, const Shape& output) {
  constexpr uint64_t kBilinearTaps = 5;  // four corners, and the room of one pointer for two weights
  uint64_t taps = node.op == Op::kResizeBilinear ? kBilinearTaps : 0;
  if (const auto* conv = std::get_if<Convolution>(&node.attributes)) taps = conv->window.height * conv->window.width;
  if (const auto* pool = std::get_if<Pooling>(&node.attributes)) taps = pool->window.height * pool->window.width;
  if (taps == 0) return 0;
  const uint64_t pixels = uint64_t{output[1]} * output[2];
  return std::min(pixels, kMaxElements / taps + 1) * taps * sizeof(void*);
}

}  // namespace

ArenaLayout::ArenaLayout(const Plan& plan, const std::vector<bool>& elsewhere) : steps_(plan.steps.size()) {
  std::vector<size_t> last_step(plan.storage.size());
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    for (ValueId id : plan.steps[i].reads) last_step[plan.storage[id]] = i;
    for (ValueId id : plan.steps[i].writes) {
      last_step[id] = i;
      if (!elsewhere[plan.storage[id]]) steps_[i].born.push_back(id);
    }
  }
  for (const Lifetimes& step : steps_) {
    for (ValueId id : step.born) steps_[last_step[id]].last_read.push_back(id);
  }
}

uint64_t ArenaLayout::Place(std::span<const Value> values, std::span<const Shape> shapes,
                            std::span<uint64_t> offsets) const {
  const auto size_of = [&](ValueId id) { return RoundUp(ByteSize(values[id].type, shapes[id]) + 1, kAlignment); };
  FreeList free_list;
  for (const Lifetimes& step : steps_) {
    for (ValueId id : step.born) offsets[id] = free_list.Take(size_of(id));
    for (ValueId id : step.last_read) free_list.Give(offsets[id], size_of(id));
  }
  return free_list.end();
}

uint64_t PeakRunMemory(const Graph& graph, const Plan& plan, std::span<const Shape> shapes) {
  // Walking backwards, a value comes alive at its last reader and goes at its writer.
  std::vector<bool> alive(graph.values.size());
  uint64_t current = 0;
  const auto size_of = [&](ValueId id) { return ByteSize(graph.values[id].type, shapes[id]); };
  const auto revive = [&](ValueId view) {
    const ValueId id = plan.storage[view];
    if (!alive[id] && !graph.values[id].is_constant()) current += size_of(id);
    alive[id] = true;
  };
  for (const Port& port : graph.inputs) alive[port.value] = true;
  for (const State& state : graph.states) alive[state.before] = true;
  for (const Port& port : graph.outputs) revive(port.value);
  uint64_t peak = current;
  uint64_t indirection = 0;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    std::ranges::for_each(node->outputs, revive);
    std::ranges::for_each(node->inputs, revive);
    peak = std::max(peak, current);
    for (ValueId id : node->outputs) current -= plan.storage[id] == id ? size_of(id) : 0;
    indirection += IndirectionBytes(*node, shapes[node->outputs[0]]);
  }
  return peak + indirection;
}

}  // namespace tare
