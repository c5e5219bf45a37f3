// LongRoPE's choice between two tables. It is one choice for a whole sequence, so a sequence that outgrows the short
// table is run again from its start.

#include <utility>

#include "backend/engines/native/sequence.h"

namespace tare::native {
namespace {

struct LengthChoice final : StepState {
  explicit LengthChoice(size_t short_limit) : limit(short_limit) {}

  size_t PlanSequence(size_t shared, size_t length) override {
    planned_length = length;
    return (length > limit) == is_long ? shared : 0;
  }
  uint64_t MaxBytes(size_t /*tokens*/) const override { return 0; }
  Status Save(const StateWriter& write) const override { return write(BytesOf(uint64_t{is_long})); }
  Status Restore(const StateReader& read) override {
    TARE_ASSIGN(const uint64_t stored, ReadStateField<uint64_t>(read));
    is_long = stored != 0;
    return {};
  }

  const size_t limit;
  size_t planned_length = 0;  // until a run reaches it
  bool is_long = false;       // for the tokens so far
};

class LengthSwitchStep final : public Step {
 public:
  explicit LengthSwitchStep(const StepContext& context)
      : node_(*context.nodes[0]), choice_(StateOf<LengthChoice>(context, node_.get<LengthLimit>().tokens)) {}

  Result<size_t> Reshape(std::span<const Shape> shapes) override {
    tokens_ = shapes[node_.inputs[2]][0];
    values_ = shapes[node_.outputs[0]].element_count();
    return size_t{0};
  }

  Status Run(std::span<std::byte* const> addresses, std::byte*, bool) override {
    if (tokens_ == 0) return {};
    TARE_ASSIGN(const size_t start,
                FirstPosition({AddressOf<int32_t>(addresses, node_.inputs[2]), tokens_}, INT32_MAX));
    const bool is_long = std::max(start + tokens_, choice_.planned_length) > choice_.limit;
    if (start != 0 && is_long != choice_.is_long) {
      return BadArgument("the sequence crosses ", choice_.limit, " tokens, where its rotary frequencies change; ",
                         "plan it with tare_session_plan_sequence, and start from position 0");
    }
    choice_.is_long = is_long;
    if (start + tokens_ >= choice_.planned_length) choice_.planned_length = 0;
    std::copy_n(AddressOf<float>(addresses, node_.inputs[is_long ? 1 : 0]), values_,
                AddressOf<float>(addresses, node_.outputs[0]));
    return {};
  }

 private:
  const Node& node_;
  LengthChoice& choice_;
  size_t tokens_ = 0, values_ = 0;
};

}  // namespace

std::unique_ptr<Step> BindLengthSwitch(const kernels::KernelSet&, const StepContext& context) {
  return std::make_unique<LengthSwitchStep>(context);
}

}  // namespace tare::native
