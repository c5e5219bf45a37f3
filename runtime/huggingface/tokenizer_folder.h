#pragma once

// A tokenizer as a Hugging Face folder holds it: tokenizer.json, with the chat template and stop tokens in the files
// beside it.

#include <filesystem>

#include "runtime/huggingface/vocabulary.h"

namespace tare::hf {

// True for any kind of tokenizer, even one that ReadTokenizer refuses.
bool HasTokenizer(const std::filesystem::path& folder);

// `path` is the folder, or its tokenizer.json under any name.
Result<Vocabulary> ReadTokenizer(const std::filesystem::path& path);

}  // namespace tare::hf
