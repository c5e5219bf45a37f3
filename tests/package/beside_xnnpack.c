// An app with an XNNPACK of its own. Neither copy may notice the other.
//
//   beside_xnnpack CACHE cold|warm

#include <xnnpack.h>

#include "checks.h"

static void NegateWithOwnXnnpack(void) {
  const size_t length = 2;
  uint32_t id = 0;
  xnn_subgraph_t subgraph = NULL;
  REQUIRE(xnn_create_subgraph(2, 0, &subgraph) == xnn_status_success);
  for (uint32_t external = 0; external < 2; ++external) {
    const uint32_t flags = external == 0 ? XNN_VALUE_FLAG_EXTERNAL_INPUT : XNN_VALUE_FLAG_EXTERNAL_OUTPUT;
    REQUIRE(xnn_define_tensor_value(subgraph, xnn_datatype_fp32, 1, &length, NULL, external, flags, &id) ==
            xnn_status_success);
  }
  REQUIRE(xnn_define_unary(subgraph, xnn_unary_negate, NULL, 0, 1, 0) == xnn_status_success);

  float x[2 + XNN_EXTRA_BYTES / sizeof(float)] = {1, -2};
  float y[2] = {0};
  const struct xnn_external_value values[] = {{0, x}, {1, y}};
  pthreadpool_t pool = pthreadpool_create(2);
  xnn_runtime_t runtime = NULL;
  REQUIRE(xnn_create_runtime_v2(subgraph, pool, 0, &runtime) == xnn_status_success);
  REQUIRE(xnn_reshape_runtime(runtime) == xnn_status_success);
  REQUIRE(xnn_setup_runtime_v2(runtime, 2, values) == xnn_status_success);
  REQUIRE(xnn_invoke_runtime(runtime) == xnn_status_success);
  REQUIRE(y[0] == -1 && y[1] == 2);
  xnn_delete_runtime(runtime);
  xnn_delete_subgraph(subgraph);
  pthreadpool_destroy(pool);
}

int main(int argc, char** argv) {
  REQUIRE(argc == 3);
  RunCase(argv[1], argv[2]);
  // Tare has started an XNNPACK by now, and it was not this one.
  xnn_subgraph_t subgraph = NULL;
  REQUIRE(xnn_create_subgraph(0, 0, &subgraph) == xnn_status_uninitialized);

  REQUIRE(xnn_initialize(NULL) == xnn_status_success);
  NegateWithOwnXnnpack();
  RunCase(argv[1], "warm");
  return 0;
}
