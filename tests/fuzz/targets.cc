#include "tests/fuzz/targets.h"

#include <cstdio>
#include <cstdlib>

#include "tools/cases/case.h"
#include "tools/tensors/npy.h"

namespace tare::fuzz {
namespace {

bool FuzzNpy(Bytes input) {
  const Result<tools::Array> array = tools::ParseNpy(input);
  if (array.ok()) Require(array->bytes.size() == array->size() * array->type.size, "an array fills its shape");
  return array.ok();
}

bool FuzzCase(Bytes input) {
  const Result<tools::Case> test =
      tools::ParseCase({reinterpret_cast<const char*>(input.data()), input.size()}, "case");
  if (test.ok()) Require(!test->runs.empty() && test->tolerance >= 0, "a case checks something");
  return test.ok();
}

constexpr Target kTargets[] = {
    {"pte", FuzzProgram},
    {"ptd", FuzzDataFile},
    {"payload", FuzzPayload},
    {"tare", FuzzTareFile},
    {"packed", FuzzPackedFile},
    {"cache", FuzzCacheFile},
    {"npy", FuzzNpy},
    {"case", FuzzCase},
#if defined(TARE_BUILD_TEXT)
    {"gguf", FuzzGguf},
    {"safetensors", FuzzSafetensors},
    {"config", FuzzHfJson},
    {"tokenizer_json", FuzzTokenizerJson},
    {"tokenizer", FuzzStoredTokenizer},
    {"text", FuzzText},
    {"template", FuzzTemplate},
    {"state", FuzzState},
#endif
#if defined(TARE_HAS_XGRAMMAR)
    {"schema", FuzzSchema},
#endif
};

}  // namespace

std::span<const Target> Targets() { return kTargets; }

void Require(bool condition, const char* promise) {
  if (condition) return;
  std::fprintf(stderr, "broken promise: %s\n", promise);
  std::abort();
}

}  // namespace tare::fuzz
