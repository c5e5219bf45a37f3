#include "runtime/import/weights.h"

#include <utility>

#include "kernels/layout.h"

namespace tare::importer {

void Weights::RecordError(const Status& error) {
  if (first_error_.ok()) first_error_ = error;
}

uint64_t Weights::Rows(const std::string& name) const {
  uint64_t rows = 0;
  if (!Has(name)) return rows;
  for (const Tensor& part : tensors_.at(name)) rows += part.rows;
  return rows;
}

std::vector<Tensor> Weights::Take(const std::string& name) {
  if (Has(name)) return std::move(tensors_.extract(name).mapped());
  RecordError(BadModel("the tensor '", name, "' is missing"));
  return {};
}

std::optional<Tensor> Weights::TakeRows(const std::string& name, uint64_t divisor) {
  if (!Has(name)) return std::nullopt;
  const std::vector<Tensor> parts = Take(name);
  Tensor whole = name.ends_with(".bias") ? parts[0].AsColumn() : parts[0];
  if (parts.size() == 1 && divisor != 0 && whole.rows % divisor == 0) return whole;
  RecordError(BadModel("'", whole.name, "' does not hold ", divisor, " equal parts"));
  return std::nullopt;
}

void Weights::SplitRows(const std::string& stem, const std::vector<Share>& parts) {
  uint64_t shares = 0;
  for (const Share& part : parts) shares += part.share;
  for (const char* suffix : {".weight", ".bias"}) {
    const std::optional<Tensor> whole = TakeRows(stem + suffix, shares);
    for (uint64_t first = 0, i = 0; whole && i < parts.size(); ++i) {
      const uint64_t rows = whole->rows / shares * parts[i].share;
      if (rows == 0) return RecordError(BadModel("'", whole->name, "' has no rows for '", parts[i].stem, "'"));
      if (!tensors_.try_emplace(parts[i].stem + suffix, 1, whole->Rows(std::exchange(first, first + rows), rows))
               .second)
        RecordError(BadModel("'", parts[i].stem, suffix, "' comes twice"));
    }
  }
}

void Weights::ReorderRows(const std::string& stem, const std::vector<RowRun>& runs) {
  uint64_t head = 0;
  for (const RowRun& run : runs) head += run.count;
  for (const char* suffix : {".weight", ".bias"}) {
    const std::optional<Tensor> whole = TakeRows(stem + suffix, head);
    for (uint64_t top = 0; whole && top < whole->rows; top += head) {
      for (const auto& [first, count] : runs) {
        if (count != 0) tensors_[stem + suffix].push_back(whole->Rows(top + first, count));
      }
    }
  }
}

DataType Weights::ChooseType(const std::string& name, const MatrixPlace& place) {
  if (!Has(name) || Columns(name) % kImportGroupSize != 0) return DataType::kQcint8;
  // The output's errors reach the logits undiluted.
  if (choice_.for_all == DataType::kQbint4 && place.role == MatrixRole::kOutput) return DataType::kQcint8;
  if (choice_.for_all) return *choice_.for_all;
  const std::vector<Tensor>& parts = tensors_.at(name);
  const Encoding& encoding = *parts[0].encoding;
  const auto is_alike = [&](const Tensor& part) { return part.encoding == &encoding && part.multiplier == 1; };
  if (encoding.exact_type && std::ranges::all_of(parts, is_alike)) return *encoding.exact_type;
  if (encoding.is_float()) float_matrices_.push_back({name, place, Rows(name), Columns(name)});
  return choice_.for_floats.contains(name) ? choice_.for_floats.at(name) : DataType::kQbint8;
}

ValueId Weights::Add(const std::string& name, std::vector<Tensor> parts, DataType type, size_t rank,
                     size_t interleaved_head) {
  uint64_t rows = 0;
  for (const Tensor& part : parts) {
    rows += part.rows;
    if (part.columns != parts[0].columns || (interleaved_head != 0 && part.rows % interleaved_head != 0)) {
      RecordError(BadModel("the shape of '", part.name, "' does not fit the other tensors"));
    }
    if (part.columns > kernels::kMaxDepth) {
      RecordError(
          Unsupported("'", part.name, "' has rows of ", part.columns, ", past the limit of ", kernels::kMaxDepth));
    }
  }
  if (!ok()) return 0;
  const uint64_t columns = parts[0].columns;
  const Shape shape = rank == 1 ? Shape::Of(std::array{rows * columns}) : Shape::Of(std::array{rows, columns});
  RecordError(shape.CheckLimits().In("'", name, "'"));
  if (!ok()) return 0;

  TensorConverter& converter =
      *converters_.emplace_back(std::make_shared<TensorConverter>(std::move(parts), type, interleaved_head));
  if (!HasScaleTable(type)) return graph_.Refer(converter.Data(name), type, shape);
  return graph_.Refer(converter.Data(name), type, shape, converter.Scales(name + ".scales"), GroupSizeOf(type));
}

ValueId Weights::Vector(const std::string& name, size_t interleaved_head) {
  std::vector<Tensor> parts = Take(name);
  for (Tensor& part : parts) {
    if (interleaved_head != 0) part = part.AsColumn();
  }
  return Add(name, std::move(parts), DataType::kFp32, 1, interleaved_head);
}

ValueId Weights::Fp32Matrix(const std::string& name) { return Add(name, Take(name), DataType::kFp32, 2, 0); }

ValueId Weights::Matrix(const std::string& name, const MatrixPlace& place, size_t interleaved_head) {
  const DataType type = ChooseType(name, place);
  return Add(name, Take(name), type, 2, interleaved_head);
}

// In gate_up_proj, each expert's gate rows are followed by its up rows.
void Weights::Unfuse(const std::string& prefix, size_t experts) {
  for (const char* suffix : {"", ".weight"}) {
    const std::string name = Concat(prefix, "gate_up_proj", suffix);
    if (!Has(name)) continue;
    const uint64_t rows = Rows(name) / (2 * experts);
    for (const Tensor& part : Take(name)) {
      if (rows == 0 || part.rows % (2 * rows) != 0)
        return RecordError(BadModel("'", name, "' does not hold ", experts, " experts"));
      for (uint64_t i = 0; i < part.rows / rows; ++i) {
        tensors_[prefix + (i % 2 == 0 ? "gate_proj" : "up_proj")].push_back(part.Rows(i * rows, rows));
      }
    }
  }
}

ValueId Weights::Experts(const std::string& prefix, const std::string& which, size_t experts,
                         const MatrixPlace& place) {
  Unfuse(prefix, experts);
  const std::string name = prefix + which;
  if (Has(name)) return Matrix(name, place);
  if (Has(name + ".weight")) return Matrix(name + ".weight", place);
  std::vector<Tensor>& stack = tensors_[name];
  for (size_t i = 0; i < experts && ok(); ++i) {
    for (Tensor& part : Take(Concat(prefix, i, ".", which, ".weight"))) {
      if (i != 0 && part.rows != stack[0].rows)
        RecordError(BadModel("'", part.name, "' differs in shape from the first expert"));
      stack.push_back(std::move(part));
    }
  }
  return ok() ? Matrix(name, place) : 0;
}

Result<std::vector<std::shared_ptr<TensorConverter>>> Weights::Finish() && {
  TARE_TRY(first_error_);
  if (tensors_.empty()) return std::move(converters_);
  return Unsupported("the tensor '", tensors_.begin()->second[0].name, "' has no place in this architecture");
}

}  // namespace tare::importer
