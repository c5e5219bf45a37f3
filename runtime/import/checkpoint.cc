#include "runtime/import/checkpoint.h"

#include <algorithm>

namespace tare::importer {

Status CutShort(uint64_t size, uint64_t needed) {
  return BadModel("the file is cut short: it has ", size, " bytes, but needs at least ", needed, "; download it again");
}

Status Rename(std::span<const Renaming> renamings, TensorTable& tensors) {
  TensorTable renamed;
  for (auto& [old_name, parts] : tensors) {
    std::string name = old_name;
    const auto rule =
        std::ranges::find_if(renamings, [&](const Renaming& one) { return name.find(one.from) != name.npos; });
    if (rule != renamings.end() && rule->to.empty()) continue;
    if (rule != renamings.end()) name.replace(name.find(rule->from), rule->from.size(), rule->to);
    if (!renamed.try_emplace(name, std::move(parts)).second) return BadModel("'", name, "' comes twice");
  }
  tensors = std::move(renamed);
  return {};
}

}  // namespace tare::importer
