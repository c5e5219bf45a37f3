#include "tools/cases/case.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "tools/tensors/files.h"
#include "tools/tensors/npy.h"

namespace tare::tools {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr std::string_view kCaseFile = "case.json";

// The member `key`, which may be missing or null only if `optional`.
Result<const json*> ListAt(const json& object, const char* key, bool optional = false) {
  static const json kEmpty = json::array();
  const auto member = object.find(key);
  if (optional && (member == object.end() || member->is_null())) return &kEmpty;
  if (member == object.end() || !member->is_array()) return BadArgument("'", key, "' must be a list");
  return &*member;
}

Result<std::string> TextAt(const json& object, const char* key, const char* fallback = nullptr) {
  const auto member = object.find(key);
  if (fallback != nullptr && (member == object.end() || member->is_null())) return std::string(fallback);
  if (member == object.end() || !member->is_string()) return BadArgument("'", key, "' must be a string");
  return member->get<std::string>();
}

Result<std::vector<Case::Tensor>> TensorsAt(const json& run, const char* key, const fs::path& folder) {
  TARE_ASSIGN(const json* list, ListAt(run, key));
  std::vector<Case::Tensor> tensors;
  for (const json& item : *list) {
    TARE_ASSIGN(const std::string file, TextAt(item, "file"));
    TARE_ASSIGN(const json* order, ListAt(item, "dim_order", /*optional=*/true));
    Case::Tensor& tensor = tensors.emplace_back(Case::Tensor{folder / file});
    for (const json& axis : *order)
      tensor.dim_order.push_back(axis.is_number_unsigned() ? axis.get<size_t>() : kMaxRank);
    if (!tensor.dim_order.IsPermutation()) return BadArgument("the 'dim_order' of ", file, " is no permutation");
  }
  return tensors;
}

size_t PlaceOfLargest(const Array& array) {
  size_t best = 0;
  for (size_t i = 1; i < array.size(); ++i) best = array.at(i) > array.at(best) ? i : best;
  return best;
}

Status Compare(const Array& actual, const Array& expected, double tolerance) {
  TARE_ASSIGN(const double distance, RelativeDistance(actual, expected));
  if (distance > tolerance) return BadModel("is off by ", distance, ", past the tolerance of ", tolerance);
  if (tolerance >= 0.1 && PlaceOfLargest(actual) != PlaceOfLargest(expected)) {
    return BadModel("is largest at ", PlaceOfLargest(actual), ", but should be at ", PlaceOfLargest(expected));
  }
  return {};
}

}  // namespace

Result<Case> ParseCase(std::string_view text, const fs::path& folder) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    return BadArgument("it is UTF-16; save it as UTF-8");
  json root;
  try {
    root = json::parse(text);
  } catch (const json::exception& error) {
    return BadArgument(error.what());
  }
  Case result;
  TARE_ASSIGN(const std::string model, TextAt(root, "model", "model.pte"));
  result.model = folder / model;
  const auto tolerance = root.find("tolerance");
  if (tolerance == root.end() || !tolerance->is_number() || *tolerance < 0)
    return BadArgument("'tolerance' must be a number from 0 up");
  result.tolerance = tolerance->get<double>();
  TARE_ASSIGN(const json* other_ops, ListAt(root, "other_ops", /*optional=*/true));
  result.fully_delegated = other_ops->empty();
  TARE_ASSIGN(const json* data, ListAt(root, "data", /*optional=*/true));
  for (const json& file : *data) {
    if (!file.is_string()) return BadArgument("'data' must list file names");
    result.data.push_back(folder / file.get<std::string>());
  }
  TARE_ASSIGN(const json* runs, ListAt(root, "runs"));
  if (runs->empty()) return BadArgument("'runs' is empty");
  for (const json& item : *runs) {
    Case::Run& run = result.runs.emplace_back();
    TARE_ASSIGN(run.method, TextAt(item, "method", "forward"));
    TARE_ASSIGN(run.inputs, TensorsAt(item, "inputs", folder));
    TARE_ASSIGN(run.outputs, TensorsAt(item, "outputs", folder));
  }
  return result;
}

Result<Case> ReadCase(const fs::path& folder) {
  TARE_ASSIGN(const std::string text, ReadWholeFile(folder / kCaseFile));
  return ParseCase(text, folder).In(kCaseFile);
}

Result<std::vector<fs::path>> FindCases(std::span<const std::string> paths) {
  std::vector<fs::path> folders;
  for (const fs::path path : paths) {
    const size_t before = folders.size();
    std::error_code error;
    if (path.filename() == kCaseFile && fs::exists(path, error)) {
      folders.push_back(path.parent_path());
      continue;
    }
    for (fs::recursive_directory_iterator item(path, fs::directory_options::follow_directory_symlink, error), end;
         !error && item != end; item.increment(error)) {
      if (item->path().filename() == kCaseFile) folders.push_back(item->path().parent_path());
    }
    if (error) return IoError("cannot list ", path.string(), ": ", error.message());
    if (folders.size() == before) return BadArgument("there is no ", kCaseFile, " in or under ", path.string());
    std::sort(folders.begin() + before, folders.end());
  }
  return folders;
}

Result<std::vector<Array>> ReadArrays(std::span<const Case::Tensor> tensors) {
  std::vector<Array> arrays;
  for (const Case::Tensor& tensor : tensors) {
    TARE_ASSIGN(arrays.emplace_back(), ReadNpy(tensor.path));
  }
  return arrays;
}

Result<double> RelativeDistance(const Array& actual, const Array& expected) {
  if (actual.type != expected.type || actual.shape != expected.shape) {
    return BadModel("is ", actual.type, " ", actual.shape, ", but should be ", expected.type, " ", expected.shape);
  }
  double error = 0;
  double norm = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    const double found = actual.at(i);
    const double wanted = expected.at(i);
    if (std::isfinite(found) && std::isfinite(wanted)) {
      error += (found - wanted) * (found - wanted);
      norm += wanted * wanted;
    } else if (found != wanted && !(std::isnan(found) && std::isnan(wanted))) {
      return BadModel("element ", i, " is ", found, ", but should be ", wanted);
    }
  }
  return std::sqrt(norm == 0 ? error : error / norm);
}

Status CompareOutputs(std::span<const Array> actual, std::span<const Array> expected, double tolerance) {
  if (actual.size() != expected.size())
    return BadModel("there are ", actual.size(), " outputs, but should be ", expected.size());
  for (size_t i = 0; i < actual.size(); ++i) TARE_TRY(Compare(actual[i], expected[i], tolerance).In("output ", i));
  return {};
}

}  // namespace tare::tools
