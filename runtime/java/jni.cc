// The native methods of tare.Native, on the C API. The Java side has refused nulls and closed handles.

#include <jni.h>
#include <tare/tare.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <deque>
#include <new>
#include <span>
#include <string>
#include <vector>

namespace {

template <typename Handle>
Handle* As(jlong pointer) {
  return reinterpret_cast<Handle*>(pointer);  // NOLINT(performance-no-int-to-ptr)
}

jbyteArray ToBytes(JNIEnv* env, const char* text) {
  if (text == nullptr) return nullptr;
  const auto size = static_cast<jsize>(std::strlen(text));
  jbyteArray bytes = env->NewByteArray(size);
  if (bytes != nullptr) env->SetByteArrayRegion(bytes, 0, size, reinterpret_cast<const jbyte*>(text));
  return bytes;
}

jlongArray ToLongs(JNIEnv* env, std::span<const uint64_t> numbers) {
  jlongArray longs = env->NewLongArray(numbers.size());
  if (longs != nullptr)
    env->SetLongArrayRegion(longs, 0, numbers.size(), reinterpret_cast<const jlong*>(numbers.data()));
  return longs;
}

void Throw(JNIEnv* env, tare_status status, const char* message) {
  if (env->ExceptionCheck()) return;
  jclass type = env->FindClass("tare/TareException");
  jbyteArray text = type != nullptr ? ToBytes(env, message) : nullptr;
  if (text == nullptr) return;
  jobject error = env->NewObject(type, env->GetMethodID(type, "<init>", "(I[B)V"), static_cast<jint>(status), text);
  if (error != nullptr) env->Throw(static_cast<jthrowable>(error));
}

// Turns what `call` returns, or a failed allocation in it, into a Java exception.
template <typename Call>
void Check(JNIEnv* env, const Call& call) {
  try {
    if (const tare_status status = call(); status != TARE_OK) Throw(env, status, tare_last_error());
  } catch (const std::bad_alloc&) {
    Throw(env, TARE_OUT_OF_MEMORY, "out of memory");
  }
}

// Arguments in C's terms. They live as long as this does.
class Arguments {
 public:
  explicit Arguments(JNIEnv* env) : env_(env) {}

  const char* Text(jbyteArray bytes) {
    if (bytes == nullptr) return nullptr;
    std::string& text = texts_.emplace_back(env_->GetArrayLength(bytes), '\0');
    env_->GetByteArrayRegion(bytes, 0, text.size(), reinterpret_cast<jbyte*>(text.data()));
    return text.c_str();
  }

  template <typename Buffer>
  Buffer Memory(jobject buffer) {
    return {env_->GetDirectBufferAddress(buffer), static_cast<size_t>(env_->GetDirectBufferCapacity(buffer))};
  }

  tare_file File(jobject source) {
    if (source == nullptr) return {};
    jclass type = env_->GetObjectClass(source);
    const auto field = [&](const char* name, const char* signature) { return env_->GetFieldID(type, name, signature); };
    if (jobject path = env_->GetObjectField(source, field("path", "[B"))) {
      return tare_path(Text(static_cast<jbyteArray>(path)));
    }
    if (jobject buffer = env_->GetObjectField(source, field("memory", "Ljava/nio/ByteBuffer;"))) {
      const auto memory = Memory<tare_input>(buffer);
      return tare_memory(memory.data, memory.size);
    }
    return tare_descriptor(env_->GetIntField(source, field("descriptor", "I")),
                           env_->GetLongField(source, field("offset", "J")),
                           env_->GetLongField(source, field("length", "J")));
  }

  tare_shape Shape(jobject extents) {
    auto* array = static_cast<jlongArray>(extents);
    tare_shape shape{static_cast<size_t>(env_->GetArrayLength(array)), {}};
    jlong numbers[TARE_MAX_RANK] = {};
    env_->GetLongArrayRegion(array, 0, std::min<size_t>(shape.rank, TARE_MAX_RANK), numbers);
    std::ranges::transform(numbers, shape.dims, [](uint64_t n) { return std::min<uint64_t>(n, SIZE_MAX); });
    return shape;
  }

  // Each item gets a frame of its own, since Android allows few local references.
  template <typename Item>
  std::vector<Item> List(jobjectArray array, Item (Arguments::*convert)(jobject)) {
    std::vector<Item> items(env_->GetArrayLength(array));
    for (size_t i = 0; i < items.size(); ++i) {
      if (env_->PushLocalFrame(4) != JNI_OK) throw std::bad_alloc();
      items[i] = (this->*convert)(env_->GetObjectArrayElement(array, i));
      env_->PopLocalFrame(nullptr);
    }
    return items;
  }

 private:
  JNIEnv* env_;
  std::deque<std::string> texts_;
};

// Carries a load's progress to a listener, from whichever thread reports it, and the listener's exception back.
class ProgressRelay {
 public:
  ProgressRelay(JNIEnv* env, jobject listener) : env_(env), listener_(env->NewGlobalRef(listener)) {
    env->GetJavaVM(&vm_);
    if (listener != nullptr) report_ = env->GetMethodID(env->GetObjectClass(listener), "report", "(JJ)Z");
  }
  ProgressRelay(const ProgressRelay&) = delete;

  ~ProgressRelay() {
    if (thrown_ != nullptr) env_->Throw(static_cast<jthrowable>(thrown_));
    env_->DeleteGlobalRef(thrown_);
    env_->DeleteGlobalRef(listener_);
  }

  tare_session_options Options(const char* method, jint engine) {
    return {.struct_size = sizeof(tare_session_options),
            .method = method,
            .engine = static_cast<tare_engine>(engine),
            .progress = listener_ != nullptr ? Report : nullptr,
            .progress_user = this};
  }

 private:
  // Android's jni.h and the JDK's differ in the type of the first argument.
  template <typename Slot>
  static jint Attach(JavaVM* vm, jint (JavaVM::*attach)(Slot*, void*), JNIEnv** env) {
    return (vm->*attach)(reinterpret_cast<Slot*>(env), nullptr);
  }

  static bool Report(void* user, uint64_t done, uint64_t total) {
    auto& relay = *static_cast<ProgressRelay*>(user);
    JNIEnv* env = nullptr;
    const bool is_worker = relay.vm_->GetEnv(reinterpret_cast<void**>(&env), JNI_VERSION_1_6) == JNI_EDETACHED;
    if (is_worker && Attach(relay.vm_, &JavaVM::AttachCurrentThread, &env) != JNI_OK) return true;
    bool go_on = env->CallBooleanMethod(relay.listener_, relay.report_, jlong(done), jlong(total));
    if (jthrowable thrown = env->ExceptionOccurred()) {
      env->ExceptionClear();
      relay.thrown_ = env->NewGlobalRef(thrown);
      go_on = false;
    }
    if (is_worker) relay.vm_->DetachCurrentThread();
    return go_on;
  }

  JNIEnv* env_;
  JavaVM* vm_ = nullptr;
  jobject listener_;
  jmethodID report_ = nullptr;
  jobject thrown_ = nullptr;
};

}  // namespace

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define TARE_NATIVE(type, name, ...) \
  extern "C" JNIEXPORT type JNICALL Java_tare_Native_##name([[maybe_unused]] JNIEnv* env, jclass, __VA_ARGS__)

TARE_NATIVE(jlong, createContext, jobject cache, jint threads, jboolean skip_checksums, jlong cache_max_bytes) {
  tare_context* context = nullptr;
  Check(env, [&] {
    Arguments arguments(env);
    const tare_context_options options{.struct_size = sizeof(options),
                                       .threads = static_cast<size_t>(threads),
                                       .cache = arguments.File(cache),
                                       .skip_checksums = skip_checksums != 0,
                                       .cache_max_bytes = static_cast<uint64_t>(cache_max_bytes)};
    return tare_context_create(&options, &context);
  });
  return reinterpret_cast<jlong>(context);
}

TARE_NATIVE(void, closeContext, jlong context) { tare_context_close(As<tare_context>(context)); }

TARE_NATIVE(jint, threads, jlong context) { return tare_context_threads(As<tare_context>(context)); }

TARE_NATIVE(void, releaseMemory, jlong context) {
  Check(env, [&] { return tare_context_release_memory(As<tare_context>(context)); });
}

TARE_NATIVE(void, fillCache, jlong context, jlong model, jbyteArray method, jint engine, jobject progress) {
  Check(env, [&] {
    Arguments arguments(env);
    ProgressRelay relay(env, progress);
    const tare_session_options options = relay.Options(arguments.Text(method), engine);
    return tare_cache_fill(As<tare_context>(context), As<tare_model>(model), &options);
  });
}

TARE_NATIVE(jlong, cacheBytes, jlong context) {
  tare_cache_info info{.struct_size = sizeof(info)};
  Check(env, [&] { return tare_cache_describe(As<tare_context>(context), &info); });
  return info.file_bytes;
}

TARE_NATIVE(void, verifyCache, jlong context) {
  Check(env, [&] { return tare_cache_verify(As<tare_context>(context)); });
}

TARE_NATIVE(void, pruneCache, jlong context, jlong max_bytes) {
  Check(env, [&] { return tare_cache_prune(As<tare_context>(context), max_bytes); });
}

TARE_NATIVE(void, clearCache, jlong context) {
  Check(env, [&] { return tare_cache_clear(As<tare_context>(context)); });
}

TARE_NATIVE(jlong, openModel, jobjectArray sources) {
  tare_model* model = nullptr;
  Check(env, [&] {
    Arguments arguments(env);
    const std::vector<tare_file> files = arguments.List(sources, &Arguments::File);
    return tare_model_open(files[0], files.data() + 1, files.size() - 1, &model);
  });
  return reinterpret_cast<jlong>(model);
}

TARE_NATIVE(void, closeModel, jlong model) { tare_model_close(As<tare_model>(model)); }

TARE_NATIVE(jbyteArray, method, jlong model, jint index) {
  return ToBytes(env, tare_model_method(As<tare_model>(model), index));
}

TARE_NATIVE(jlong, openSession, jlong context, jlong model, jbyteArray method, jint engine, jobject progress) {
  tare_session* session = nullptr;
  Check(env, [&] {
    Arguments arguments(env);
    ProgressRelay relay(env, progress);
    const tare_session_options options = relay.Options(arguments.Text(method), engine);
    return tare_session_open(As<tare_context>(context), As<tare_model>(model), &options, &session);
  });
  return reinterpret_cast<jlong>(session);
}

TARE_NATIVE(void, closeSession, jlong session) { tare_session_close(As<tare_session>(session)); }

TARE_NATIVE(jlongArray, port, jlong session, jboolean input, jint index) {
  const tare_port* port = (input ? tare_session_input : tare_session_output)(As<tare_session>(session), index);
  if (port == nullptr) return nullptr;
  uint64_t fields[5 + 3 * TARE_MAX_RANK] = {static_cast<uint64_t>(port->type), port->bytes,
                                            std::bit_cast<uint32_t>(port->scale),
                                            static_cast<uint64_t>(port->zero_point), port->dynamic_axes};
  uint64_t* end = fields + 5;
  for (const tare_shape& shape : {port->shape, port->max_shape, port->dim_order}) {
    end = std::copy_n(shape.dims, shape.rank, end);
  }
  return ToLongs(env, {fields, end});
}

TARE_NATIVE(void, resize, jlong session, jobjectArray shapes) {
  Check(env, [&] {
    const std::vector<tare_shape> list = Arguments(env).List(shapes, &Arguments::Shape);
    return tare_session_resize(As<tare_session>(session), list.data(), list.size());
  });
}

TARE_NATIVE(void, run, jlong session, jobjectArray inputs, jobjectArray outputs) {
  Check(env, [&] {
    Arguments arguments(env);
    const auto from = arguments.List(inputs, &Arguments::Memory<tare_input>);
    const auto to = arguments.List(outputs, &Arguments::Memory<tare_output>);
    return tare_session_run(As<tare_session>(session), from.data(), from.size(), to.data(), to.size());
  });
}

TARE_NATIVE(void, reset, jlong session) {
  Check(env, [&] { return tare_session_reset(As<tare_session>(session)); });
}

TARE_NATIVE(jlongArray, stats, jlong session) {
  const tare_stats& stats = *tare_session_stats(As<tare_session>(session));
  const uint64_t fields[] = {stats.hits,
                             stats.misses,
                             stats.mapped_bytes,
                             stats.heap_bytes,
                             stats.source_bytes_read,
                             stats.source_bytes_held,
                             stats.load_nanoseconds};
  return ToLongs(env, fields);
}

TARE_NATIVE(jbyteArray, fallbackReason, jlong session) {
  return ToBytes(env, tare_session_stats(As<tare_session>(session))->fallback_reason);
}
