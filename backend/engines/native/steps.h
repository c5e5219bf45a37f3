#pragma once

// The native engine's steps, a file for each kind. Their nodes have passed CanRun, and their entries are whole.

#include "backend/engines/engine.h"
#include "kernels/kernels.h"

namespace tare::native {

using Binder = std::unique_ptr<Step>(const kernels::KernelSet& set, const StepContext& context);

Binder BindLinear;   // a convert to qd8, and the linear layers that consume it
Binder BindRowwise;  // rms_norm, rotary_table, rotary or swiglu
Binder BindBatchMatmul;
Binder BindGather;
Binder BindAttention;
Binder BindExperts;

template <typename T>
T* AddressOf(std::span<std::byte* const> addresses, ValueId value) {
  return reinterpret_cast<T*>(addresses[value]);
}

}  // namespace tare::native
