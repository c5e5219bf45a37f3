#pragma once

#include <filesystem>

#include "runtime/huggingface/vocabulary.h"

namespace tare::hf {

// What the files beside a tokenizer.json add to it: more tokens, their roles, stop tokens and chat templates.
Status ReadTokenizerConfig(const std::filesystem::path& folder, Vocabulary& vocabulary);

}  // namespace tare::hf
