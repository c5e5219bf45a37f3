#include "runtime/text/stop_strings.h"

#include <algorithm>

namespace tare::text {

std::string StopStrings::Add(std::string_view text) {
  if (has_stopped_) return {};
  held_ += text;
  size_t found = std::string::npos, possible = held_.size();
  for (const std::string_view stop : stops_) {
    found = std::min(found, held_.find(stop));
    size_t at = held_.size() - std::min(held_.size(), stop.size());
    while (!stop.starts_with(std::string_view(held_).substr(at))) ++at;
    possible = std::min(possible, at);
  }
  has_stopped_ = found != std::string::npos;
  std::string passed = held_.substr(0, has_stopped_ ? found : possible);
  held_.erase(0, has_stopped_ ? held_.size() : possible);
  return passed;
}

}  // namespace tare::text
