#pragma once

// The settings of a GGUF file, as llama.cpp means them.

#include "tools/import/checkpoint.h"
#include "tools/import/gguf.h"

namespace tare::tools {

Result<Architecture> GgufArchitecture(const GgufHeader& header);
Result<hub::Vocabulary> GgufVocabulary(const GgufHeader& header);

}  // namespace tare::tools
