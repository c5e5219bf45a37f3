#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tare::text {

// Lets streamed text through until one of some strings appears in it. What may be the start of one is held back.
class StopStrings {
 public:
  // Each is UTF-8, and not empty.
  explicit StopStrings(std::vector<std::string_view> stops) : stops_(std::move(stops)) {}

  // Takes whole characters, and gives those that are now known to precede any stop string.
  std::string Add(std::string_view text);
  bool has_stopped() const { return has_stopped_; }
  // At the end of the text: gives what was held back, and turned out to be no stop string.
  std::string Finish() { return std::move(held_); }

 private:
  std::vector<std::string_view> stops_;
  std::string held_;
  bool has_stopped_ = false;
};

}  // namespace tare::text
