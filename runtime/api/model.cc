// Models: opening one, and what it tells without being loaded.

#include "backend/base/cpu_probe.h"
#include "backend/packed/packed_file.h"
#include "runtime/api/boundary.h"
#include "runtime/api/handles.h"

namespace tare::api {
namespace {

Result<ModelBytes> OpenBytes(const tare_file& file) {
  switch (file.kind) {
    case TARE_FILE_PATH: {
      TARE_ASSIGN(const std::string path, ReadPath(file));
      return ModelBytes::FromPath(path);
    }
    case TARE_FILE_MEMORY: {
      TARE_ASSIGN(const Bytes bytes, ReadArray(static_cast<const std::byte*>(file.pointer), file.length, "the memory"));
      return ModelBytes::FromMemory("the file in memory", {bytes});
    }
    case TARE_FILE_DESCRIPTOR: {
      TARE_ASSIGN(std::unique_ptr<File> opened, DuplicateDescriptor(file.descriptor));
      TARE_ASSIGN(const uint64_t size, opened->Size());
      const uint64_t length = file.length != 0 ? file.length : size - std::min(file.offset, size);
      return ModelBytes::FromFile(Concat("descriptor ", file.descriptor), std::move(opened), file.offset, length);
    }
    default:
      return BadArgument("a file must be a path, memory or a descriptor");
  }
}

Result<std::unique_ptr<tare_model>> OpenModel(const tare_file& file, const tare_file* data_files, size_t count) {
  TARE_ASSIGN(const auto listed, ReadArray(data_files, count, "the list of data files"));
  TARE_TRY(ProbeCpu());
  TARE_ASSIGN(const ModelBytes bytes, OpenBytes(file));
  std::vector<ModelBytes> data;
  for (const tare_file& data_file : listed) {
    TARE_ASSIGN(data.emplace_back(), OpenBytes(data_file));
  }
  auto model = std::make_unique<tare_model>();
  TARE_ASSIGN(model->file, ModelFile::Open(bytes, data));
  return model;
}

tare_model_info DescribeModel(const ModelFile& model) {
  tare_model_info info{.has_tokenizer = model.HasMetadata("tokenizer"), .source_files = model.files().size()};
  for (const ModelBytes& file : model.files()) info.source_bytes += file.size();
  if (model.packed() == nullptr) return info;
  const PackedTable& table = model.packed()->table();
  info.packed_target = table.target.c_str();
  info.packed_entries = table.entries.size();
  for (const PackedTable::Entry& entry : table.entries) info.packed_entry_bytes += entry.layout.bytes();
  info.device_cache_bytes = table.device_bytes;
  return info;
}

Result<std::span<const tare_port>> DeclaredInputs(const tare_model& model, std::string_view name) {
  TARE_ASSIGN(const size_t method, model.file->FindMethod(name));
  const MutexLock guard(model.mutex);
  if (!model.inputs.contains(method)) {
    TARE_ASSIGN(const Graph graph, model.file->ReadMethod(name));
    model.inputs.emplace(method, ToPublic(graph, graph.inputs));
  }
  return model.inputs.at(method);
}

}  // namespace
}  // namespace tare::api

using namespace tare;
using namespace tare::api;

tare_status tare_model_open(tare_file file, const tare_file* data_files, size_t data_file_count, tare_model** model) {
  return GuardNew(model, [&] { return OpenModel(file, data_files, data_file_count); });
}

void tare_model_close(tare_model* model) { delete model; }

const char* tare_model_method(const tare_model* model, size_t index) {
  return model != nullptr && index < model->file->methods().size() ? model->file->methods()[index].c_str() : nullptr;
}

tare_status tare_model_describe(const tare_model* model, tare_model_info* info) {
  return Guard([&]() -> Status {
    TARE_TRY(Require(model, "the model"));
    return WriteStruct(DescribeModel(*model->file), info, "tare_model_info");
  });
}

tare_status tare_model_input(const tare_model* model, const char* method, size_t index, const tare_port** port) {
  return Guard([&]() -> Status {
    TARE_TRY(Require(model, "the model"));
    TARE_TRY(Require(port, "the place for the port"));
    TARE_ASSIGN(const auto inputs, DeclaredInputs(*model, method != nullptr ? method : ""));
    *port = index < inputs.size() ? &inputs[index] : nullptr;
    return {};
  });
}
