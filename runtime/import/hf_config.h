#pragma once

#include "runtime/huggingface/json_fields.h"
#include "runtime/import/checkpoint.h"

namespace tare::importer {

// A Hugging Face folder's config.json. What it leaves out has the value that transformers gives it.
Result<Architecture> HfArchitecture(const hf::Fields& config);

// `settings` are a part of `config`, and may be absent.
Result<Rope> HfRope(const hf::Fields& settings, const hf::Fields& config, double default_base);

}  // namespace tare::importer
