#pragma once

#include "backend/packed/packed_file.h"

namespace tare {

// The bytes of one of the files that `packed` was made from: its remainder, and what is read back into its holes.
std::shared_ptr<const Source> RestoredSource(std::shared_ptr<const PackedFile> packed,
                                             const PackedTable::SourceFile& file);

}  // namespace tare
