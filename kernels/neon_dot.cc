#include "kernels/make_kernel.h"
#include "kernels/neon.h"

namespace tare::kernels {

extern constexpr KernelSet kNeonDotSet =
    MakeKernelSet<Neon, NeonDot, NeonDot>("neon_dot", kNeonDot, /*measured_faster=*/false);

}  // namespace tare::kernels
