#include "runtime/import/family.h"

namespace tare::importer {

std::span<const Family* const> Families() {
  static constexpr const Family* kFamilies[] = {&kLlama,    &kMistral, &kSmolLm3,          &kQwen2, &kQwen3,
                                                &kQwen3Moe, &kGemma3,  &kGemma3WithVision, &kLfm2,  &kPhi3};
  return kFamilies;
}

std::string ListFamilies(std::string_view Family::*name) {
  std::vector<std::string> names;
  for (const Family* family : Families()) {
    if (!(family->*name).empty()) names.emplace_back(family->*name);
  }
  return Join(names);
}

}  // namespace tare::importer
