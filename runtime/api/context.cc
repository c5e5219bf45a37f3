// Contexts and models: the two handles that are made from files.

#include "backend/base/cpu_probe.h"
#include "runtime/api/boundary.h"
#include "runtime/api/handles.h"
#include "runtime/threads.h"

namespace tare::api {
namespace {

uint64_t CapOrUnlimited(uint64_t max_bytes) { return max_bytes != 0 ? max_bytes : cache::kUnlimited; }

Result<std::string> PathOf(const tare_file& file) {
  TARE_TRY(Require(file.pointer, "the path"));
  return std::string(static_cast<const char*>(file.pointer));
}

Result<std::unique_ptr<WeightCache>> OpenCache(const tare_context_options& options) {
  const CacheOptions settings{.max_bytes = CapOrUnlimited(options.cache_max_bytes),
                              .verify_weights = !options.skip_checksums,
                              .create_on_demand = (options.flags & TARE_CREATE_CACHE_ON_DEMAND) != 0};
  const tare_file& file = options.cache;
  if (file.kind == TARE_FILE_NONE) return std::make_unique<WeightCache>();
  if (file.kind == TARE_FILE_PATH) {
    TARE_ASSIGN(const std::string path, PathOf(file));
    return std::make_unique<WeightCache>(path, settings);
  }
  if (file.kind == TARE_FILE_DESCRIPTOR && file.offset == 0 && file.length == 0) {
    return std::make_unique<WeightCache>(DuplicateDescriptor(file.descriptor), settings);
  }
  return BadArgument("a cache must be a path, or the descriptor of a whole file");
}

Result<std::unique_ptr<tare_context>> CreateContext(const tare_context_options* given) {
  TARE_ASSIGN(const tare_context_options options, ReadStruct(given, "tare_context_options"));
  if ((options.flags & ~uint64_t{TARE_CREATE_CACHE_ON_DEMAND}) != 0) {
    return Unsupported("tare_context_options sets a flag that Tare ", tare_version(), " does not have");
  }
  TARE_TRY(ProbeCpu());
  auto context = std::make_unique<tare_context>();
  context->log = options.log;
  context->log_user = options.log_user;
  Commons& commons = *context->commons;
  TARE_ASSIGN(commons.pool, StartThreads(options.threads));
  TARE_ASSIGN(commons.cache, OpenCache(options));
  if (const std::string& reason = commons.cache->fallback_reason(); !reason.empty()) {
    context->Log(TARE_LOG_WARNING, "weight cache: ", reason);
  }
  return context;
}

Result<ModelBytes> OpenBytes(const tare_file& file) {
  switch (file.kind) {
    case TARE_FILE_PATH: {
      TARE_ASSIGN(const std::string path, PathOf(file));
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

template <typename Work>
tare_status WithCache(tare_context* context, const Work& work) {
  return Guard([&] {
    TARE_TRY(Require(context, "the context"));
    return work(*context->commons->cache);
  });
}

}  // namespace
}  // namespace tare::api

using namespace tare;
using namespace tare::api;

tare_status tare_context_create(const tare_context_options* options, tare_context** context) {
  return GuardNew(context, [&] { return CreateContext(options); });
}

void tare_context_close(tare_context* context) { delete context; }

size_t tare_context_threads(const tare_context* context) {
  return context != nullptr ? pthreadpool_get_threads_count(context->commons->pool.get()) : 0;
}

tare_status tare_cache_describe(tare_context* context, tare_cache_info* info) {
  return WithCache(context, [&](WeightCache& cache) -> Status {
    TARE_TRY(Require(info, "the place for the description"));
    TARE_TRY(CheckStructSize(info->struct_size, "tare_cache_info"));
    TARE_ASSIGN(const CacheInfo found, cache.Info());
    const tare_cache_info known{info->struct_size, found.file_bytes, found.entries, found.entry_bytes};
    std::memcpy(info, &known, std::min(info->struct_size, sizeof(known)));
    return {};
  });
}

tare_status tare_cache_verify(tare_context* context) {
  return WithCache(context, [](WeightCache& cache) -> Status {
    TARE_ASSIGN(const CacheInfo found, cache.Verify());
    return found.damage.empty() ? Status() : IoError(found.path, " is damaged: ", Join(found.damage, "; "));
  });
}

tare_status tare_cache_prune(tare_context* context, uint64_t max_bytes) {
  return WithCache(context, [&](WeightCache& cache) { return cache.Prune(CapOrUnlimited(max_bytes)); });
}

tare_status tare_cache_clear(tare_context* context) {
  return WithCache(context, [](WeightCache& cache) { return cache.Clear(); });
}

tare_status tare_model_open(tare_file file, const tare_file* data_files, size_t data_file_count, tare_model** model) {
  return GuardNew(model, [&] { return OpenModel(file, data_files, data_file_count); });
}

void tare_model_close(tare_model* model) { delete model; }

const char* tare_model_method(const tare_model* model, size_t index) {
  return model != nullptr && index < model->file->methods().size() ? model->file->methods()[index].c_str() : nullptr;
}
