#pragma once

#include <map>
#include <string>
#include <vector>

#include "backend/compiler/executable.h"
#include "tare/tare.h"

namespace tare::api {

// What compiling made of a method: its operators by engine, and what was fused.
// Callers hold pointers into this, so nothing in it moves after construction.
class GraphInfo {
 public:
  explicit GraphInfo(const Executable& executable);
  GraphInfo(const GraphInfo&) = delete;

  const tare_graph_info& get() const { return info_; }

 private:
  // By name, and then by engine.
  using Counts = std::map<std::pair<std::string, std::string>, size_t>;

  static Counts CountOperators(const Executable& executable);
  static Counts CountFusions(const Executable& executable);
  static std::vector<tare_node_count> List(const Counts& counts);

  const Counts operator_counts_, fusion_counts_;
  const std::vector<tare_node_count> operators_, fusions_;
  tare_graph_info info_;
};

}  // namespace tare::api
