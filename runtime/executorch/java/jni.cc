// The native methods of tare.ExecuTorchBackend. It is compiled as part of ExecuTorch's JNI library, so as C++17, and
// JNI_OnLoad is ExecuTorch's. Statuses go back as numbers, and the Java side throws.

#include <jni.h>
#include <tare/executorch.h>

#include <cstring>
#include <iterator>
#include <mutex>

namespace {

// Text crosses as UTF-8 bytes, since JNI's own encoding garbles emoji in paths.
jbyteArray ToJavaBytes(JNIEnv* env, const char* text) {
  const auto size = static_cast<jsize>(std::strlen(text));
  jbyteArray bytes = env->NewByteArray(size);
  if (bytes != nullptr) env->SetByteArrayRegion(bytes, 0, size, reinterpret_cast<const jbyte*>(text));
  return bytes;
}

// Borrows an array that ends in a zero.
class BorrowedText {
 public:
  BorrowedText(JNIEnv* env, jbyteArray array)
      : env_(env), array_(array), bytes_(env->GetByteArrayElements(array, nullptr)) {}
  BorrowedText(const BorrowedText&) = delete;
  ~BorrowedText() {
    if (bytes_ != nullptr) env_->ReleaseByteArrayElements(array_, bytes_, JNI_ABORT);
  }

  // Null if the VM is out of memory.
  const char* get() const { return reinterpret_cast<const char*>(bytes_); }

 private:
  JNIEnv* env_;
  jbyteArray array_;
  jbyte* bytes_;
};

// ExecuTorchBackend.report, which knows the app's listener.
struct ProgressMethod {
  JavaVM* vm = nullptr;
  jclass owner = nullptr;
  jmethodID id = nullptr;
};

bool ReportProgress(void* user, uint64_t done_bytes, uint64_t total_bytes) {
  const ProgressMethod& method = *static_cast<const ProgressMethod*>(user);
  JNIEnv* env = nullptr;
  const bool is_java_thread = method.vm->GetEnv(reinterpret_cast<void**>(&env), JNI_VERSION_1_6) == JNI_OK;
  if (!is_java_thread) return true;
  const jboolean go_on = env->CallStaticBooleanMethod(method.owner, method.id, static_cast<jlong>(done_bytes),
                                                      static_cast<jlong>(total_bytes));
  if (env->ExceptionCheck() == JNI_FALSE) return go_on == JNI_TRUE;
  env->ExceptionDescribe();  // and clears it: ExecuTorch is about to throw one of its own
  return false;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

JNIEXPORT jboolean JNICALL Java_tare_ExecuTorchBackend_nativeIsActive(JNIEnv*, jclass) {
  return tare_executorch_is_active() != 0 ? JNI_TRUE : JNI_FALSE;
}

JNIEXPORT jbyteArray JNICALL Java_tare_ExecuTorchBackend_nativeLastError(JNIEnv* env, jclass) {
  return ToJavaBytes(env, tare_executorch_last_error());
}

// Fills `numbers`, and returns the reason for the latest fallback.
JNIEXPORT jbyteArray JNICALL Java_tare_ExecuTorchBackend_nativeStats(JNIEnv* env, jclass, jlongArray numbers) {
  tare_executorch_stats stats;
  tare_executorch_get_stats(&stats, sizeof(stats));
  const uint64_t fields[] = {stats.payloads,         stats.hits,
                             stats.misses,           stats.mapped_bytes,
                             stats.heap_bytes,       stats.source_bytes_read,
                             stats.named_bytes_read, stats.source_bytes_held};
  env->SetLongArrayRegion(numbers, 0, std::size(fields), reinterpret_cast<const jlong*>(fields));
  return env->ExceptionCheck() == JNI_FALSE ? ToJavaBytes(env, stats.fallback_reason) : nullptr;
}

JNIEXPORT jint JNICALL Java_tare_ExecuTorchBackend_nativeSetOption(JNIEnv* env, jclass, jbyteArray name,
                                                                   jbyteArray value) {
  const BorrowedText name_text(env, name);
  if (name_text.get() == nullptr) return TARE_OUT_OF_MEMORY;
  return tare_executorch_set_option(name_text.get(), BorrowedText(env, value).get());
}

JNIEXPORT void JNICALL Java_tare_ExecuTorchBackend_nativeWatchLoads(JNIEnv* env, jclass owner) {
  static ProgressMethod method;
  static std::once_flag once;
  std::call_once(once, [&] {
    env->GetJavaVM(&method.vm);
    method.owner = static_cast<jclass>(env->NewGlobalRef(owner));
    method.id = env->GetStaticMethodID(owner, "report", "(JJ)Z");
  });
  if (method.id != nullptr) tare_executorch_set_progress(ReportProgress, &method);
}

JNIEXPORT jint JNICALL Java_tare_ExecuTorchBackend_nativeReleaseMemory(JNIEnv*, jclass) {
  return tare_executorch_release_memory();
}

// The size, or a status negated.
JNIEXPORT jlong JNICALL Java_tare_ExecuTorchBackend_nativeCacheBytes(JNIEnv*, jclass) {
  tare_cache_info info{};
  info.struct_size = sizeof(info);
  const tare_status status = tare_executorch_cache_describe(nullptr, &info);
  return status == TARE_OK ? static_cast<jlong>(info.file_bytes) : -static_cast<jlong>(status);
}

JNIEXPORT jint JNICALL Java_tare_ExecuTorchBackend_nativeVerifyCache(JNIEnv*, jclass) {
  return tare_executorch_cache_verify(nullptr);
}

JNIEXPORT jint JNICALL Java_tare_ExecuTorchBackend_nativePruneCache(JNIEnv*, jclass, jlong max_bytes) {
  return tare_executorch_cache_prune(nullptr, max_bytes);
}

JNIEXPORT jint JNICALL Java_tare_ExecuTorchBackend_nativeClearCache(JNIEnv*, jclass) {
  return tare_executorch_cache_clear(nullptr);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
