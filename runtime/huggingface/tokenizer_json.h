#pragma once

#include "runtime/huggingface/json_fields.h"
#include "runtime/huggingface/vocabulary.h"

namespace tare::hf {

Result<Vocabulary> ParseTokenizerJson(Bytes text);
// An entry of its "added_tokens", or of the "added_tokens_decoder" in tokenizer_config.json.
Status ReadAddedToken(const Fields& added, size_t id, Vocabulary& vocabulary);

}  // namespace tare::hf
