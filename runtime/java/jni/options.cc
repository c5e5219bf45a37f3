#include "runtime/java/jni/options.h"

namespace tare::jni {

tare_file ReadFile(ParcelReader& in) {
  switch (static_cast<tare_file_kind>(in.Long())) {
    case TARE_FILE_NONE:
      break;
    case TARE_FILE_PATH:
      return tare_path(in.Name());
    case TARE_FILE_MEMORY: {
      const void* data = in.Address();
      return tare_memory(data, in.Size());
    }
    case TARE_FILE_DESCRIPTOR: {
      const auto descriptor = static_cast<int>(in.Long());
      const uint64_t offset = in.Long();
      return tare_descriptor(descriptor, offset, in.Long());
    }
  }
  return {};
}

tare_context_options ReadContextOptions(ParcelReader& in) {
  tare_context_options options{.struct_size = sizeof(options)};
  options.cache = ReadFile(in);
  options.cache_max_bytes = in.Long();
  options.skip_checksums = in.Bool();
  options.threads = in.Size();
  options.flags |= in.Flag(TARE_CREATE_CACHE_ON_DEMAND);
  options.flags |= in.Flag(TARE_OPEN_EXISTING_CACHE);
  return options;
}

tare_session_options ReadSessionOptions(ParcelReader& in, Listener& progress) {
  return {.struct_size = sizeof(tare_session_options),
          .method = in.Name(),
          .engine = static_cast<tare_engine>(in.Long()),
          .profile = in.Bool(),
          .max_run_bytes = in.Long(),
          .progress = progress.progress(),
          .progress_user = &progress};
}

TARE_NATIVE(jbyteArray, setOption, jbyteArray arguments) {
  return Answer(env, [&] {
    ParcelReader in(env, arguments);
    Listener no_progress(env, nullptr);
    tare_context_options context = ReadContextOptions(in);
    tare_session_options session = ReadSessionOptions(in, no_progress);
    const char* name = in.Name();
    const void* old_cache = context.cache.pointer;
    Check(name != nullptr ? tare_set_option(&context, &session, name, in.Name())
                          : tare_set_options_from_environment(&context, &session));

    const char* cache = context.cache.kind == TARE_FILE_PATH ? static_cast<const char*>(context.cache.pointer) : "";
    return Parcel(context.cache.pointer != old_cache ? cache : nullptr, context.cache_max_bytes, context.skip_checksums,
                  context.threads, session.engine, session.max_run_bytes);
  });
}

}  // namespace tare::jni
