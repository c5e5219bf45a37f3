// Packed models: making one, taking it apart, and checking it.

#include "backend/packed/pack.h"

#include "backend/packed/verify.h"
#include "runtime/api/boundary.h"
#include "runtime/api/handles.h"

namespace tare::api {
namespace {

Status RequireBoth(const tare_context* context, const tare_model* model) {
  TARE_TRY(Require(context, "the context"));
  return Require(model, "the model");
}

WriteOptions WritingFor(const tare_context& context, const tare_pack_options& options) {
  WriteOptions writing{.threads = tare_context_threads(&context)};
  if (options.progress != nullptr) writing.progress = std::bind_front(options.progress, options.progress_user);
  return writing;
}

}  // namespace
}  // namespace tare::api

using namespace tare;
using namespace tare::api;

const char* tare_pack_target(size_t index) {
  return index < std::size(kernels::kTargets) ? kernels::kTargets[index].name.data() : nullptr;
}

tare_status tare_model_pack(tare_context* context, const tare_model* model, const char* path,
                            const tare_pack_options* options) {
  return Guard([&]() -> Status {
    TARE_TRY(RequireBoth(context, model));
    TARE_TRY(Require(path, "the path"));
    TARE_ASSIGN(const tare_pack_options known, ReadStruct(options, "tare_pack_options"));
    PackOptions packing;
    TARE_ASSIGN(packing.engine, ReadEngine(known.engine));
    TARE_ASSIGN(packing.target, ParseTarget(known.target != nullptr ? known.target : ""));
    return PackModel(*model->file, path, packing, WritingFor(*context, known));
  });
}

tare_status tare_model_unpack(tare_context* context, const tare_model* model, const char* const* paths,
                              size_t path_count, const tare_pack_options* options) {
  return Guard([&]() -> Status {
    TARE_TRY(RequireBoth(context, model));
    TARE_ASSIGN(const auto listed, ReadArray(paths, path_count, "the list of paths"));
    for (const char* path : listed) TARE_TRY(Require(path, "a path"));
    TARE_ASSIGN(const tare_pack_options known, ReadStruct(options, "tare_pack_options"));
    return UnpackModel(*model->file, std::vector<std::string>(listed.begin(), listed.end()),
                       WritingFor(*context, known));
  });
}

tare_status tare_model_verify(tare_context* context, const tare_model* model) {
  return Guard([&]() -> Status {
    TARE_TRY(RequireBoth(context, model));
    // On threads of its own, so as not to hold up the context's sessions.
    return VerifyModel(*model->file, MakeThreadPool(tare_context_threads(context)).get());
  });
}
