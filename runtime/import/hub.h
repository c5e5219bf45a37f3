#pragma once

#include "runtime/hub/json_fields.h"
#include "runtime/import/checkpoint.h"

namespace tare::importer {

// A Hugging Face folder's config.json. What it leaves out has the value that transformers gives it.
Result<Architecture> HubArchitecture(const hub::Fields& config);

// `settings` are a part of `config`, and may be absent.
Result<Rope> HubRope(const hub::Fields& settings, const hub::Fields& config, double default_base);

}  // namespace tare::importer
