#include "tools/import/checkpoint.h"

namespace tare::tools {

Status CutShort(uint64_t size, uint64_t needed) {
  return BadModel("the file is cut short: it has ", size, " bytes, but needs at least ", needed, "; download it again");
}

}  // namespace tare::tools
