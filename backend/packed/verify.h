#pragma once

#include <pthreadpool.h>

#include "backend/compiler/progress.h"
#include "backend/formats/model_file.h"

namespace tare {

// Reads a whole model. Every byte of a packed one has a checksum. Of another, only constants with a hash are checked.
Status VerifyModel(const ModelFile& model, pthreadpool_t pool);

// Each once, however many graphs have it.
std::vector<Constant> Distinct(std::span<const Constant> constants);
Status CheckContents(std::span<const Constant> constants, pthreadpool_t pool, ProgressMeter& meter);

}  // namespace tare
