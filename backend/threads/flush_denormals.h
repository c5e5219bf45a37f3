#pragma once

#include <cstdint>

#if defined(__SSE__)
#include <xmmintrin.h>
#endif

namespace tare {

// While it lives, this thread takes denormal floats for zero, as XNNPACK asks of whoever runs its kernels.
class FlushDenormals {
 public:
  FlushDenormals() { SetControl(saved_ | kFlushBits); }
  FlushDenormals(const FlushDenormals&) = delete;
  ~FlushDenormals() { SetControl(saved_); }

 private:
#if defined(__SSE__)
  static constexpr uintptr_t kFlushBits = 1 << 15 | 1 << 6;  // MXCSR's FTZ and DAZ
  static uintptr_t Control() { return _mm_getcsr(); }
  static void SetControl(uintptr_t bits) { _mm_setcsr(bits); }
#elif defined(__aarch64__)
  static constexpr uintptr_t kFlushBits = 1 << 24 | 1 << 19;  // FPCR's FZ and FZ16
  static uintptr_t Control() {
    uintptr_t bits = 0;
    asm volatile("mrs %0, fpcr" : "=r"(bits));
    return bits;
  }
  static void SetControl(uintptr_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits) : "memory"); }
#elif defined(__ARM_FP)
  static constexpr uintptr_t kFlushBits = 1 << 24;  // FPSCR's FZ
  static uintptr_t Control() {
    uintptr_t bits = 0;
    asm volatile("vmrs %0, fpscr" : "=r"(bits));
    return bits;
  }
  static void SetControl(uintptr_t bits) { asm volatile("vmsr fpscr, %0" : : "r"(bits) : "memory"); }
#else
  static constexpr uintptr_t kFlushBits = 0;
  static uintptr_t Control() { return 0; }
  static void SetControl(uintptr_t) {}
#endif

  uintptr_t saved_ = Control();
};

}  // namespace tare
