#include "backend/engines/xnnpack/provider.h"

namespace tare::xnnpack {
namespace {

Provider& Self(void* context) { return *static_cast<Provider*>(context); }

template <typename Table>
void AcceptAliases(Table& table) {
  if constexpr (requires { table.alias_data; }) {
    table.alias_data = [](void* context, auto copy, auto original) {
      Self(context).Alias(copy, original);
      return xnn_status_success;
    };
  }
}

template <typename Key>
uint32_t PackerOf(const Key& key) {
  if constexpr (requires { key.fingerprint_id; }) return key.fingerprint_id;
  return 0;
}

}  // namespace

const void* Provider::Note(const xnn_weights_cache_look_up_key& key) {
  layout_ = {key.seed, PackerOf(key)};
  return key.kernel;
}

Provider::Provider() {
  using Key = const xnn_weights_cache_look_up_key*;
  table_.context = this;
  table_.look_up = [](void* context, Key key) { return Self(context).LookUp(Self(context).Note(*key)); };
  table_.reserve_space = [](void* context, size_t size) { return Self(context).Reserve(size); };
  table_.look_up_or_insert = [](void* context, Key key, void*, size_t size) {
    return Self(context).Insert(Self(context).Note(*key), size);
  };
  table_.offset_to_addr = [](void* context, size_t handle) { return const_cast<void*>(Self(context).Address(handle)); };
  table_.is_finalized = [](void*) { return true; };
  AcceptAliases(table_);
}

}  // namespace tare::xnnpack
