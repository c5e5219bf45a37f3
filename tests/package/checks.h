// What the apps have in common. Each runs the first input of the case tests/cases/gated_qb4.

#ifndef TARE_TESTS_PACKAGE_CHECKS_H_
#define TARE_TESTS_PACKAGE_CHECKS_H_

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { kRows = 3, kInputs = 64, kOutputs = 24, kInputCount = kRows * kInputs, kOutputCount = kRows * kOutputs };

// Ends the program unless the condition holds.
#define REQUIRE(condition) Require(condition, #condition, __FILE__, __LINE__)
void Require(bool holds, const char* condition, const char* file, int line);

// These read the case from the working folder.
void ReadInput(float input[kInputCount]);
void RequireExpectedOutput(const float output[kOutputCount]);

// `launch` is "cold" or "warm".
void RequireLaunch(const char* launch, uint64_t hits, uint64_t misses, uint64_t mapped_bytes, uint64_t held_bytes);

// Runs the case through the C API.
void RunCase(const char* cache, const char* launch);

#ifdef __cplusplus
}
#endif

#endif  // TARE_TESTS_PACKAGE_CHECKS_H_
