// The native methods of Model.

#include "runtime/java/jni/context.h"
#include "runtime/java/jni/options.h"

namespace tare::jni {
namespace {

Parcel NameFields(const char* name) { return Parcel(name); }

}  // namespace

TARE_NATIVE(jlong, openModel, jbyteArray sources) {
  return Open(env, tare_model_close, [&](tare_model** model) {
    ParcelReader in(env, sources);
    const std::vector<tare_file> files = in.List([&] { return ReadFile(in); });
    Check(tare_model_open(files[0], files.data() + 1, files.size() - 1, model));
  });
}

TARE_NATIVE(void, closeModel, jlong model) { tare_model_close(As<tare_model>(model)); }

TARE_NATIVE(jbyteArray, methods, jlong model) {
  const auto method_at = [&](size_t index) { return tare_model_method(As<tare_model>(model), index); };
  return Answer(env, [&] { return Parcel::List(method_at, NameFields); });
}

TARE_NATIVE(jbyteArray, describeModel, jlong model) {
  return Answer(env, [&] {
    tare_model_info info{.struct_size = sizeof(info)};
    Check(tare_model_describe(As<tare_model>(model), &info));
    return Parcel(info.has_tokenizer, info.source_files, info.source_bytes, info.packed_target, info.packed_entries,
                  info.packed_entry_bytes, info.device_cache_bytes);
  });
}

TARE_NATIVE(jbyteArray, modelInputs, jlong model, jbyteArray method_name) {
  return Answer(env, [&] {
    ParcelReader in(env, method_name);
    const char* method = in.Name();
    const auto input_at = [&](size_t index) {
      const tare_port* port = nullptr;
      Check(tare_model_input(As<tare_model>(model), method, index, &port));
      return port;
    };
    return Parcel::List(input_at, [](const tare_port* port) { return Parcel(*port); });
  });
}

TARE_NATIVE(jbyteArray, packTargets) {
  return Answer(env, [] { return Parcel::List(tare_pack_target, NameFields); });
}

TARE_NATIVE(void, pack, jlong context, jlong model, jbyteArray arguments, jobject on_progress) {
  Run(env, [&] {
    ParcelReader in(env, arguments);
    Listener progress(env, on_progress);
    const char* path = in.Name();
    const tare_pack_options options{.struct_size = sizeof(options),
                                    .target = in.Name(),
                                    .engine = static_cast<tare_engine>(in.Long()),
                                    .progress = progress.progress(),
                                    .progress_user = &progress};
    Check(tare_model_pack(ContextOf(context), As<tare_model>(model), path, &options));
  });
}

TARE_NATIVE(void, unpack, jlong context, jlong model, jbyteArray arguments, jobject on_progress) {
  Run(env, [&] {
    ParcelReader in(env, arguments);
    Listener progress(env, on_progress);
    const std::vector<const char*> paths = in.List([&] { return in.Name(); });
    const tare_pack_options options{
        .struct_size = sizeof(options), .progress = progress.progress(), .progress_user = &progress};
    Check(tare_model_unpack(ContextOf(context), As<tare_model>(model), paths.data(), paths.size(), &options));
  });
}

TARE_NATIVE(void, verifyModel, jlong context, jlong model) {
  Run(env, [&] { Check(tare_model_verify(ContextOf(context), As<tare_model>(model))); });
}

}  // namespace tare::jni
