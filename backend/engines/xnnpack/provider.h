#pragma once

#include <xnnpack.h>

#include <cstdint>

namespace tare::xnnpack {

// How XNNPACK itself names the layout of packed weights. Every entry ends with one, since XNNPACK chooses the layout
// again when it binds the node, and does not say what size it expects of a hit.
struct LayoutTag {
  uint32_t seed = 0;
  uint32_t packer = 0;  // 0 where XNNPACK does not tell

  bool operator==(const LayoutTag&) const = default;
};

// XNNPACK's weights cache protocol, as a class. XNNPACK calls the first three methods while it creates a runtime,
// and Address whenever it reshapes one. It is C, so none of them may throw.
class Provider {
 public:
  static constexpr size_t kMiss = SIZE_MAX;

  Provider();
  Provider(const Provider&) = delete;
  virtual ~Provider() = default;

  xnn_weights_cache_t table() { return &table_; }

  // Some operators never call this, and always pack.
  virtual size_t LookUp(const void* weights) = 0;
  virtual void* Reserve(size_t size) = 0;
  // Also follows some hits, with nothing packed. XNNPACK never checks the result.
  virtual size_t Insert(const void* weights, size_t size) = 0;
  virtual const void* Address(size_t handle) = 0;
  // Later XNNPACKs may widen constants, and then name them by the copy.
  virtual void Alias(const void* /*copy*/, const void* /*original*/) {}

  // The layout that XNNPACK named in its latest LookUp or Insert.
  LayoutTag layout() const { return layout_; }

 private:
  const void* Note(const xnn_weights_cache_look_up_key& key);

  LayoutTag layout_;
  xnn_weights_cache_provider table_{};
};

}  // namespace tare::xnnpack
