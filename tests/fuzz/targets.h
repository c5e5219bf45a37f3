#pragma once

#include <span>
#include <string_view>

#include "backend/base/bytes.h"

namespace tare::fuzz {

// Feeds arbitrary bytes to one parser, and what it accepts to whatever comes after. Aborts on a broken promise.
struct Target {
  std::string_view name;  // also its folder in corpus/
  bool (*run)(Bytes);     // whether the bytes were accepted all the way
};

std::span<const Target> Targets();

bool FuzzProgram(Bytes input);
bool FuzzDataFile(Bytes input);
bool FuzzPayload(Bytes input);
bool FuzzTareFile(Bytes input);
bool FuzzPackedFile(Bytes input);
bool FuzzCacheFile(Bytes input);
bool FuzzGguf(Bytes input);
bool FuzzSafetensors(Bytes input);
bool FuzzHfJson(Bytes input);
bool FuzzTokenizerJson(Bytes input);
bool FuzzStoredTokenizer(Bytes input);
bool FuzzText(Bytes input);
bool FuzzTemplate(Bytes input);
bool FuzzSchema(Bytes input);
bool FuzzState(Bytes input);

void Require(bool condition, const char* promise);

}  // namespace tare::fuzz
