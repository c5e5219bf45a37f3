#include "checks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const float kTolerance = 0.02F;  // the case's own, for the error's norm over the answer's

void Require(bool holds, const char* condition, const char* file, int line) {
  if (holds) return;
  fprintf(stderr, "%s:%d: expected %s\n", file, line, condition);
  exit(1);
}

// A .npy file ends with its elements.
static void ReadElements(const char* path, float* elements, size_t count) {
  FILE* file = fopen(path, "rb");
  REQUIRE(file != NULL);
  REQUIRE(fseek(file, -(long)(count * sizeof(float)), SEEK_END) == 0);
  REQUIRE(fread(elements, sizeof(float), count, file) == count);
  fclose(file);
}

void ReadInput(float input[kInputCount]) { ReadElements("run0_in0.npy", input, kInputCount); }

void RequireExpectedOutput(const float output[kOutputCount]) {
  float expected[kOutputCount];
  ReadElements("run0_out0.npy", expected, kOutputCount);
  float error = 0;
  float norm = 0;
  for (int i = 0; i < kOutputCount; ++i) {
    error += (output[i] - expected[i]) * (output[i] - expected[i]);
    norm += expected[i] * expected[i];
  }
  REQUIRE(error <= kTolerance * kTolerance * norm);
}

void RequireLaunch(const char* launch, uint64_t hits, uint64_t misses, uint64_t mapped_bytes, uint64_t held_bytes) {
  if (strcmp(launch, "cold") == 0) {
    REQUIRE(hits == 0 && misses > 0);
  } else {
    REQUIRE(hits > 0 && misses == 0);
  }
  REQUIRE(mapped_bytes > 0 && held_bytes == 0);
}
