#pragma once

#include <xnnpack.h>

#include <cstdint>

namespace tare::xnnpack {

// XNNPACK's weights cache protocol, as a class. XNNPACK calls the first three methods while it creates a runtime,
// and Address whenever it reshapes one. It is C, so none of them may throw.
class Provider {
 public:
  static constexpr size_t kMiss = SIZE_MAX;

  Provider();
  Provider(const Provider&) = delete;
  virtual ~Provider() = default;

  xnn_weights_cache_t table() { return &table_; }

  // Some operators skip this, and pack whatever the answer would have been.
  virtual size_t LookUp(const void* weights) = 0;
  virtual void* Reserve(size_t size) = 0;
  // Also follows some hits, with nothing packed. XNNPACK never checks the result.
  virtual size_t Insert(const void* weights, size_t size) = 0;
  virtual const void* Address(size_t handle) = 0;
  // Later XNNPACKs may widen constants, and then name them by the copy.
  virtual void Alias(const void* /*copy*/, const void* /*original*/) {}

 private:
  xnn_weights_cache_provider table_{};
};

}  // namespace tare::xnnpack
