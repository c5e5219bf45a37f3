#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <vector>

namespace tare::hf {

// Finds tokens by spelling. Open addressing takes a tenth of the memory of a node for each.
class TokenIndex {
 public:
  explicit TokenIndex(const std::vector<std::string>& tokens)
      : tokens_(tokens), slots_(std::bit_ceil(2 * tokens.size() + 1), -1) {
    for (size_t id = 0; id < tokens.size(); ++id) {
      if (int32_t& slot = slots_[SlotOf(tokens[id])]; slot < 0) slot = static_cast<int32_t>(id);
    }
  }

  // -1 if there is none.
  int32_t Find(std::string_view token) const { return slots_[SlotOf(token)]; }

 private:
  size_t SlotOf(std::string_view token) const {
    size_t slot = std::hash<std::string_view>()(token) & (slots_.size() - 1);
    while (slots_[slot] >= 0 && tokens_[slots_[slot]] != token) slot = (slot + 1) & (slots_.size() - 1);
    return slot;
  }

  const std::vector<std::string>& tokens_;
  std::vector<int32_t> slots_;
};

}  // namespace tare::hf
