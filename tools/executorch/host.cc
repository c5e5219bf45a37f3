#include "tools/executorch/host.h"

#include <dlfcn.h>
#include <executorch/extension/tensor/tensor_ptr.h>
#include <executorch/runtime/backend/interface.h>
#include <executorch/runtime/platform/runtime.h>

// Exported by ExecuTorch, whose wheel leaves out the header.
#pragma GCC visibility push(default)
namespace executorch::extension::threadpool {
class ThreadPool {
 public:
  bool _unsafe_reset_threadpool(uint32_t threads);
};
ThreadPool* get_threadpool();
}  // namespace executorch::extension::threadpool
#pragma GCC visibility pop

namespace tare::tools {
namespace {

using executorch::aten::ScalarType;
using executorch::extension::Module;
using executorch::runtime::Error;
using executorch::runtime::EValue;
using executorch::runtime::Tag;

constexpr const char* kBackendName = "XnnpackBackend";

constexpr std::pair<ScalarType, ElementType> kTypes[] = {
    {ScalarType::Float, {'f', 4}},    {ScalarType::Half, {'f', 2}}, {ScalarType::Double, {'f', 8}},
    {ScalarType::BFloat16, {'V', 2}}, {ScalarType::Char, {'i', 1}}, {ScalarType::Short, {'i', 2}},
    {ScalarType::Int, {'i', 4}},      {ScalarType::Long, {'i', 8}}, {ScalarType::Byte, {'u', 1}},
    {ScalarType::Bool, {'b', 1}},
};

Result<EValue> ToNumber(const Array& array, Tag tag) {
  if (array.size() == 1) {
    if (tag == Tag::Int && array.type == ElementType{'i', 8}) return EValue(LoadUnaligned<int64_t>(array.bytes, 0));
    if (tag == Tag::Double && array.type == ElementType{'f', 8}) return EValue(LoadUnaligned<double>(array.bytes, 0));
    if (tag == Tag::Bool && array.type == ElementType{'b', 1}) return EValue(array.bytes[0] != std::byte{0});
  }
  return BadArgument("an input of ", array.type, " ", array.shape, " is not what the method takes");
}

Array ArrayOf(ElementType type, const Shape& shape, Bytes bytes) { return {type, shape, {bytes.begin(), bytes.end()}}; }

}  // namespace

Result<BackendLibrary> BackendLibrary::Load(const std::string& path) {
  executorch::runtime::runtime_init();
  void* library = dlopen(path.c_str(), RTLD_NOW);
  if (library == nullptr) return IoError(dlerror());
  BackendLibrary backend;
  backend.get_stats_ = reinterpret_cast<decltype(get_stats_)>(dlsym(library, "tare_executorch_get_stats"));
  return backend;
}

std::optional<tare_executorch_stats> BackendLibrary::stats() const {
  if (get_stats_ == nullptr) return std::nullopt;
  tare_executorch_stats stats;
  get_stats_(&stats, sizeof(stats));
  return stats;
}

HostedModel::HostedModel(const BackendLibrary& backend, const std::string& path, const std::vector<std::string>& data,
                         const HostedOptions& options)
    : backend_(backend), module_(path, data, options.mapped ? Module::LoadMode::Mmap : Module::LoadMode::File) {
  options_.set_option("weight_cache_enabled", !options.cache_path.empty());
  options_.set_option("packed_cache_path", options.cache_path.c_str());
  options_.set_option("tare_engine", options.engine.c_str());
  options_.set_option("tare_skip_checksums", options.skip_checksums);
  options_map_.set_options(kBackendName, options_.view());
}

Status HostedModel::Check(Error error, std::string_view what) const {
  if (error == Error::Ok) return {};
  const std::optional<tare_executorch_stats> stats = backend_.stats();
  return BadModel("ExecuTorch could not ", what, " (error ", static_cast<int>(error), "). ",
                  stats ? stats->last_error : "");
}

Status HostedModel::Load(const std::string& method) {
  return Check(module_.load_method(method, nullptr, nullptr, &options_map_), "load the model");
}

Result<std::vector<EValue>> HostedModel::Execute(const std::string& method, std::span<Array> inputs,
                                                 std::span<const Case::Tensor> layouts) {
  std::vector<executorch::extension::TensorPtr> tensors;
  std::vector<EValue> values;
  const auto meta = module_.method_meta(method);
  TARE_TRY(Check(meta.error(), "find the method"));
  const auto next_tag = [&] {
    return values.size() < meta->num_inputs() ? *meta->input_tag(values.size()) : Tag::Tensor;
  };
  for (size_t i = 0;; ++i) {
    while (next_tag() == Tag::None) values.emplace_back();  // A case leaves these out.
    if (i == inputs.size()) break;
    Array& input = inputs[i];
    if (next_tag() != Tag::Tensor) {
      TARE_ASSIGN(values.emplace_back(), ToNumber(input, next_tag()));
      continue;
    }
    const auto* type = std::ranges::find(kTypes, input.type, &std::pair<ScalarType, ElementType>::second);
    if (type == std::end(kTypes)) return Unsupported("ExecuTorch has no ", input.type);
    const Shape& order = layouts[i].dim_order;
    tensors.push_back(executorch::extension::make_tensor_ptr(
        std::vector<executorch::aten::SizesType>(input.shape.begin(), input.shape.end()), input.bytes.data(),
        std::vector<executorch::aten::DimOrderType>(order.begin(), order.end()), {}, type->first));
    values.emplace_back(*tensors.back());
  }
  auto outputs = module_.execute(method, values);
  TARE_TRY(Check(outputs.error(), "run the model"));
  return std::move(outputs.get());
}

Result<std::vector<Array>> HostedModel::Run(const Case::Run& run) {
  TARE_TRY(Load(run.method));
  TARE_ASSIGN(std::vector<Array> inputs, ReadHostedInputs(run));
  TARE_ASSIGN(const std::vector<EValue> values, Execute(run.method, inputs, run.inputs));
  std::vector<Array> outputs;
  for (const EValue& value : values) {
    if (value.isNone()) continue;
    TARE_ASSIGN(outputs.emplace_back(), ToArray(value));
  }
  return outputs;
}

Status HostedModel::SaveCaches() {
  executorch::runtime::BackendOptions<1> save;
  save.set_option("save_weight_cache_on_disk", true);
  return executorch::runtime::set_option(kBackendName, save.view()) == Error::Ok ? Status()
                                                                                 : IoError("cannot save the cache");
}

Result<std::vector<Array>> ReadHostedInputs(const Case::Run& run) {
  TARE_ASSIGN(std::vector<Array> inputs, ReadArrays(run.inputs));
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Shape& order = run.inputs[i].dim_order;
    if (order.rank() != 0 && order.rank() != inputs[i].shape.rank())
      return BadArgument("input ", i, " does not fit its dim order");
    inputs[i].bytes = Transpose(inputs[i], order).bytes;
    inputs[i].bytes.reserve(inputs[i].bytes.size() + 64);  // the stock delegate reads past its inputs
  }
  return inputs;
}

Result<Array> ToArray(const EValue& value) {
  if (value.isInt()) return ArrayOf({'i', 8}, {}, BytesOf(value.toInt()));
  if (value.isDouble()) return ArrayOf({'f', 8}, {}, BytesOf(value.toDouble()));
  if (value.isBool()) return ArrayOf({'b', 1}, {}, BytesOf(value.toBool()));
  if (value.isString()) return ArrayOf({'u', 1}, {value.toString().size()}, std::as_bytes(std::span(value.toString())));
  if (!value.isTensor()) return Unsupported("an output is no tensor");
  const executorch::aten::Tensor& tensor = value.toTensor();
  const auto* type = std::ranges::find(kTypes, tensor.scalar_type(), &std::pair<ScalarType, ElementType>::first);
  if (type == std::end(kTypes)) return Unsupported("an output has a type that .npy lacks");
  TARE_TRY(Shape::Of(tensor.sizes()).CheckLimits());
  const Shape order = Shape::Of(tensor.dim_order());
  const auto* data = static_cast<const std::byte*>(tensor.const_data_ptr());
  return Untranspose({type->second, Permute(Shape::Of(tensor.sizes()), order), {data, data + tensor.nbytes()}}, order);
}

void SetHostThreads(size_t threads) {
  executorch::extension::threadpool::get_threadpool()->_unsafe_reset_threadpool(threads);
}

}  // namespace tare::tools
