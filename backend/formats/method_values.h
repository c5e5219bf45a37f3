#pragma once

// The value table of an ExecuTorch method, as values of the graph that is being read from it.
//
// The program overwrites its values and the graph cannot, so each index stands for the latest graph value bound to it.
// A tensor that is read before anything was bound to it is a constant, a view, or a buffer that keeps state between
// runs. The exporter leaves out the instruction for a view of static shape, and just plans it into its base's memory.

#include <unordered_map>
#include <unordered_set>

#include "backend/formats/program.h"
#include "backend/graph/expression.h"

namespace tare {

// A number that is no tensor in the program.
struct Scalar {
  Expr tensor;  // int64, fp64 or bool
  // The same as a fraction, where that is exact. Only then can it decide a shape.
  std::optional<Size> numerator;
  Size denominator = 1;
};

// Errors are recorded in the editor.
class MethodValues {
 public:
  MethodValues(const Program& program, const schema::pte::Method& method, GraphEditor& editor);

  GraphEditor& editor() const { return editor_; }
  // A None in place of one that is missing.
  const schema::pte::Value& stored(int64_t index) const;
  DataType DeclaredType(int32_t index) const { return DeclarationOf(index).type; }

  void AddInput(int32_t index);
  // With `as_declared` false, a payload's output leaves as the payload has it.
  void AddOutput(int32_t index, bool as_declared);
  // Call once all instructions are read.
  void AddStates();

  // In logical order, with the declared type and no scale.
  Expr Tensor(int32_t index);
  Expr InMemoryOrder(int32_t index);
  Scalar ScalarAt(int64_t index);
  // The program knows no quantization; a payload that reads a tensor does.
  ValueId ForPayload(int32_t index, const Value& as_read);
  ConstantSlice Intern(Constant constant);

  void Bind(int32_t index, Expr tensor);
  void Bind(int32_t index, const Scalar& scalar) { scalars_.insert_or_assign(index, scalar); }
  void BindPayloadOutput(int32_t index, ValueId id, const Shape& as_written);
  // Changes a tensor, and what it is a view of.
  void Overwrite(int32_t index, Expr tensor);
  void NoteView(int32_t view, int32_t base) { bases_[view] = base; }

 private:
  struct Declaration {
    const schema::pte::Tensor* tensor = nullptr;
    DataType type = DataType::kFp32;
    Shape in_memory = {1};  // an upper bound, unless it is static
    Shape order;            // empty if it is the logical one
    bool is_scalar = false;
    bool is_static = true;
  };

  using Place = std::tuple<uint32_t, uint32_t, uint32_t>;  // in the program's planned memory

  static std::optional<Place> PlaceOf(const schema::pte::Value& value);
  std::optional<Place> PlaceOf(int32_t index) const { return PlaceOf(stored(index)); }
  bool SharesBuffers() const;
  // What a tensor that is not bound shares its memory with.
  std::optional<int32_t> BaseInPlan(int32_t index) const;
  void Set(int32_t index, ValueId id);
  Declaration DeclarationOf(int32_t index) const;
  Result<Declaration> ReadDeclaration(int32_t index) const;
  ValueId Resolve(int32_t index);
  ValueId QuantizedForPayload(int32_t index, const Value& as_read);
  // The tensor's dim order, if a payload that declares it so ignores that. Otherwise empty.
  Shape OrderIgnoredByPayload(int32_t index, const Shape& declared) const;
  Result<Value> StoredValue(const Declaration& declared);
  Expr Conform(Expr in_memory, const Declaration& declared);

  const Program& program_;
  const schema::pte::Method& method_;
  GraphEditor& editor_;
  std::unordered_map<int32_t, ValueId> tensors_;  // in memory order
  std::unordered_map<int64_t, Scalar> scalars_;
  std::unordered_map<int32_t, int32_t> bases_;
  std::map<Place, int32_t> occupants_;  // the latest tensor in each
  std::map<int32_t, size_t> buffers_;   // to their states
  std::unordered_set<ValueId> unread_inputs_;
  std::map<std::tuple<const Source*, uint64_t, uint64_t>, ConstantSlice> constants_;  // by where their bytes are
};

}  // namespace tare
