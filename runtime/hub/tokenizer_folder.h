#pragma once

// A tokenizer as a Hugging Face folder holds it: tokenizer.json, with the chat template and stop tokens in the files
// beside it.

#include <filesystem>

#include "runtime/hub/vocabulary.h"

namespace tare::hub {

// Of any kind, so also one that ReadTokenizer refuses.
bool HasTokenizer(const std::filesystem::path& folder);

// `path` is the folder, or its tokenizer.json under any name.
Result<Vocabulary> ReadTokenizer(const std::filesystem::path& path);

}  // namespace tare::hub
