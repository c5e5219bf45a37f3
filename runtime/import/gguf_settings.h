#pragma once

// The settings of a GGUF file, as llama.cpp means them.

#include "runtime/import/checkpoint.h"
#include "runtime/import/gguf.h"

namespace tare::importer {

Result<Architecture> GgufArchitecture(const GgufHeader& header);
Result<hf::Vocabulary> GgufVocabulary(const GgufHeader& header);

}  // namespace tare::importer
