// The native methods of TareContext.

#include "runtime/java/jni/context.h"

#include "runtime/java/jni/options.h"

namespace tare::jni {
namespace {

struct LoggingContext {
  Listener log;
  tare_context* context = nullptr;
};

void CloseContext(LoggingContext* owner) {
  if (owner != nullptr) tare_context_close(owner->context);
  delete owner;
}

void TellLog(void* listener, tare_log_level level, const char* message) {
  static_cast<const Listener*>(listener)->Tell([&] { return Parcel(level, message); });
}

}  // namespace

tare_context* ContextOf(jlong handle) { return As<LoggingContext>(handle)->context; }

TARE_NATIVE(jlong, createContext, jbyteArray given, jobject log) {
  return Open(env, CloseContext, [&](LoggingContext** made) {
    LoggingContext& owner = *(*made = new LoggingContext{{env, log}});
    ParcelReader in(env, given);
    tare_context_options options = ReadContextOptions(in);
    options.log = owner.log.IfAny(TellLog);
    options.log_user = &owner.log;
    Check(tare_context_create(&options, &owner.context));
  });
}

TARE_NATIVE(void, closeContext, jlong context) { CloseContext(As<LoggingContext>(context)); }

TARE_NATIVE(jint, threads, jlong context) { return tare_context_threads(ContextOf(context)); }

TARE_NATIVE(void, releaseMemory, jlong context) {
  Run(env, [&] { Check(tare_context_release_memory(ContextOf(context))); });
}

TARE_NATIVE(void, fillCache, jlong context, jlong model, jbyteArray given, jobject on_progress) {
  Run(env, [&] {
    ParcelReader in(env, given);
    Listener progress(env, on_progress);
    const tare_session_options options = ReadSessionOptions(in, progress);
    Check(tare_cache_fill(ContextOf(context), As<tare_model>(model), &options));
  });
}

TARE_NATIVE(jbyteArray, inspectCache, jlong context, jboolean read_entries) {
  return Answer(env, [&] {
    struct Damage {
      size_t count = 0;
      Parcel descriptions;
    } damage;
    const auto collect = [](void* user, const char* description) {
      auto& found = *static_cast<Damage*>(user);
      found.descriptions.Put(description);
      ++found.count;
    };
    tare_cache_info info{.struct_size = sizeof(info)};
    Check(tare_cache_inspect(ContextOf(context), read_entries, &info, collect, &damage));
    return Parcel(info.file_bytes, info.entries, info.entry_bytes, info.synced_bytes, info.path, damage.count,
                  damage.descriptions);
  });
}

TARE_NATIVE(void, verifyCache, jlong context) {
  Run(env, [&] { Check(tare_cache_verify(ContextOf(context))); });
}

TARE_NATIVE(void, pruneCache, jlong context, jlong max_bytes) {
  Run(env, [&] { Check(tare_cache_prune(ContextOf(context), max_bytes)); });
}

TARE_NATIVE(void, clearCache, jlong context) {
  Run(env, [&] { Check(tare_cache_clear(ContextOf(context))); });
}

}  // namespace tare::jni
