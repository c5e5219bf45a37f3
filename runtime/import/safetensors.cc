#include "runtime/import/safetensors.h"

#include "runtime/huggingface/json_fields.h"

namespace tare::importer {
namespace {

using hf::Fields;

// How tools name the tensors of one 4-bit weight, after its stem.
struct Fp4Naming {
  std::string_view weight, codes, scales, factor;
  bool factor_divides = false;
};

constexpr Fp4Naming kFp4Namings[] = {
    {"weight", "weight_packed", "weight_scale", "weight_global_scale", true},  // compressed-tensors
    {"weight", "weight", "weight_scale", "weight_scale_2"},                    // ModelOpt, Quark
    {"", "_blocks", "_scales"},                                                // transformers' MXFP4
    {"", ".blocks", ".scales"},
};

// Of activations, or computed anew.
bool IsNeedless(std::string_view name) {
  constexpr std::string_view kEndings[] = {".input_scale", ".input_global_scale", ".k_scale", ".v_scale", ".inv_freq"};
  return std::ranges::any_of(kEndings, [&](std::string_view ending) { return name.ends_with(ending); });
}

Result<Tensor> Describe(const std::string& name, const StoredTensor& stored, const Encoding& encoding,
                        const Shape& shape) {
  TARE_ASSIGN(Tensor tensor, Tensor::Of(name, encoding, shape, stored.place).In("'", name, "'"));
  if (tensor.bytes() == stored.bytes) return tensor;
  return BadModel("'", name, "' has ", stored.bytes, " bytes, but ", encoding.name, " ", shape, " needs ",
                  tensor.bytes());
}

Result<Tensor> FloatTensor(const std::string& name, const StoredTensor& stored) {
  for (const Encoding* encoding : {&kF32, &kF16, &kBf16}) {
    if (stored.type == encoding->name) return Describe(name, stored, *encoding, stored.shape);
  }
  return Unsupported("'", name, "' has type ", stored.type, "; Tare reads F32, F16, BF16, MXFP4 and NVFP4");
}

Result<Tensor> Fp4Tensor(const std::string& name, const StoredTensor& codes, const StoredTensor& scales) {
  const bool is_nvfp4 = scales.type == "F8_E4M3";
  if ((!is_nvfp4 && scales.type != "U8" && scales.type != "F8_E8M0") || scales.shape.rank() == 0) {
    return Unsupported("'", name, "' has scales of type ", scales.type, ", so it is neither MXFP4 nor NVFP4");
  }
  const Encoding& encoding = is_nvfp4 ? kNvfp4Apart : kMxfp4Apart;
  Shape shape = scales.shape;
  shape[shape.rank() - 1] *= encoding.block_values;
  TARE_ASSIGN(Tensor tensor, Describe(name, codes, encoding, shape));
  if (scales.bytes != tensor.rows * tensor.row_blocks()) return BadModel("the scales of '", name, "' do not fit it");
  tensor.scales = scales.place;
  return tensor;
}

// Moves the 4-bit weights that are named in this way from `stored` to `tensors`.
Status TakeFp4(const Fp4Naming& naming, StoredTensors& stored, TensorTable& tensors) {
  std::vector<std::string> stems;
  for (const auto& [name, entry] : stored) {
    if (!name.ends_with(naming.codes) || (entry.type != "U8" && entry.type != "F4")) continue;
    const std::string stem = name.substr(0, name.size() - naming.codes.size());
    if (stored.contains(Concat(stem, naming.scales))) stems.push_back(stem);
  }
  for (const std::string& stem : stems) {
    const auto codes = stored.extract(Concat(stem, naming.codes)), scales = stored.extract(Concat(stem, naming.scales));
    if (codes.empty() || scales.empty()) continue;
    TARE_ASSIGN(Tensor tensor, Fp4Tensor(codes.key(), codes.mapped(), scales.mapped()));
    if (const auto factor = stored.extract(Concat(stem, naming.factor)); !factor.empty()) {
      TARE_ASSIGN(const Tensor table, FloatTensor(factor.key(), factor.mapped()));
      TARE_ASSIGN(const std::vector<float> values, ReadValues(table, 1));
      tensor.multiplier = naming.factor_divides ? 1 / values[0] : values[0];
    }
    tensors[Concat(stem, naming.weight)] = {tensor};
  }
  return {};
}

}  // namespace

Result<StoredTensors> ParseSafetensors(Bytes file, const std::string& path) {
  constexpr size_t kLengthBytes = sizeof(uint64_t);
  constexpr uint64_t kMostBytes = uint64_t{1} << 50;
  if (file.size() <= kLengthBytes) return CutShort(file.size(), kLengthBytes + 2);
  const auto length = LoadUnaligned<uint64_t>(file, 0);
  if (length > hf::kMaxJsonBytes || !HasTag(file, kLengthBytes, "{")) return BadModel("this is not a safetensors file");
  const uint64_t start = kLengthBytes + length;
  if (start > file.size()) return CutShort(file.size(), start);
  TARE_ASSIGN(const nlohmann::json json, hf::ParseJsonObject(file.subspan(kLengthBytes, length)));

  Status first_error;
  const Fields header(json, first_error);
  const auto shared_path = std::make_shared<std::string>(path);
  StoredTensors tensors;
  uint64_t needed = 0;
  for (const std::string& name : header.Keys()) {
    if (name == "__metadata__") continue;
    const Fields entry = header[name];
    const std::vector<Fields> range = entry["data_offsets"].List();
    if (range.size() != 2) return BadModel("'", name, "' has no pair of data_offsets");
    const uint64_t begin = range[0].Count(0, kMostBytes), end = range[1].Count(0, kMostBytes);
    if (end < begin) return BadModel("'", name, "' ends before it begins");
    StoredTensor& tensor = tensors[name] = {entry["dtype"].Text(), {}, {shared_path, start + begin}, end - begin};
    for (const Fields& extent : entry["shape"].List()) tensor.shape.push_back(extent.Count(0));
    needed = std::max(needed, start + end);
  }
  TARE_TRY(first_error);
  if (needed > file.size()) return CutShort(file.size(), needed);
  return tensors;
}

Result<TensorTable> ResolveTensors(StoredTensors stored) {
  TensorTable tensors;
  for (const Fp4Naming& naming : kFp4Namings) TARE_TRY(TakeFp4(naming, stored, tensors));
  while (!stored.empty()) {
    const auto entry = stored.extract(stored.begin());
    if (IsNeedless(entry.key())) continue;
    TARE_ASSIGN(tensors[entry.key()].emplace_back(), FloatTensor(entry.key(), entry.mapped()));
  }
  return tensors;
}

}  // namespace tare::importer
