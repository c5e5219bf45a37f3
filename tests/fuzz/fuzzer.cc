// The libFuzzer program. scripts/fuzz builds it, and names the target in TARE_FUZZ_TARGET.

#include <algorithm>
#include <cstdlib>

#include "tests/fuzz/targets.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using tare::fuzz::Target;
  static const Target& target = *[] {
    const char* name = std::getenv("TARE_FUZZ_TARGET");
    const auto found = std::ranges::find(tare::fuzz::Targets(), name != nullptr ? name : "", &Target::name);
    tare::fuzz::Require(found != tare::fuzz::Targets().end(), "TARE_FUZZ_TARGET names a target");
    return found;
  }();
  target.run(std::as_bytes(std::span(data, size)));
  return 0;
}
