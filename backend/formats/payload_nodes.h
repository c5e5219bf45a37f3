#pragma once

#include <xnnpack_payload_generated.h>

#include "backend/graph/graph.h"

namespace tare {

// A payload's node as one of Tare's. Its operands are still the payload's ids.
Result<Node> ReadPayloadNode(const schema::payload::Node& stored);

}  // namespace tare
