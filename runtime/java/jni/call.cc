#include "runtime/java/jni/call.h"

#include <new>
#include <utility>

namespace tare::jni {

// Callbacks come one at a time, and C orders them before its return, so this needs no lock.
struct Call {
  jobject thrown = nullptr;      // by a listener; a global reference
  bool missed_listener = false;  // for want of memory or of a Java thread
};

namespace {

struct Failure {
  tare_status status;
};

// Looked up at load, since a thread of Tare's has no class loader that knows the package.
struct JavaSide {
  JavaVM* vm;
  jclass exception;
  jmethodID make_exception;
  jmethodID report;
  jmethodID accept;
} java;

thread_local Call* current_call = nullptr;
thread_local bool is_in_callback = false;

// This thread's JNIEnv. A thread of Tare's is attached only for as long as it needs to be, so that it can end freely.
class AttachedThread {
 public:
  AttachedThread() {
    if (java.vm->GetEnv(reinterpret_cast<void**>(&env_), JNI_VERSION_1_6) != JNI_EDETACHED) return;
    must_detach_ = Attach(&JavaVM::AttachCurrentThread) == JNI_OK;
    if (!must_detach_) env_ = nullptr;
  }
  AttachedThread(const AttachedThread&) = delete;
  ~AttachedThread() {
    if (must_detach_) java.vm->DetachCurrentThread();
  }

  // Null if the JVM refused the thread.
  JNIEnv* env() const { return env_; }

 private:
  // Android's jni.h and the JDK's differ in the type of the first argument.
  template <typename Slot>
  jint Attach(jint (JavaVM::*attach)(Slot*, void*)) {
    return (java.vm->*attach)(reinterpret_cast<Slot*>(&env_), nullptr);
  }

  JNIEnv* env_ = nullptr;
  bool must_detach_ = false;
};

// Returns what the listener does, or false if it or an earlier one has thrown.
template <typename Invoke>
bool CallBack(Call& call, const Invoke& invoke) {
  if (call.thrown != nullptr || call.missed_listener) return false;
  const AttachedThread thread;
  JNIEnv* env = thread.env();
  call.missed_listener = env == nullptr;
  if (call.missed_listener) return false;

  bool goes_on = false;
  const bool was_in_callback = std::exchange(is_in_callback, true);
  try {
    goes_on = invoke(env);
  } catch (const std::bad_alloc&) {
    call.missed_listener = true;
  }
  is_in_callback = was_in_callback;

  jthrowable thrown = env->ExceptionOccurred();
  if (thrown == nullptr) return goes_on;
  env->ExceptionClear();
  call.thrown = env->NewGlobalRef(thrown);
  env->DeleteLocalRef(thrown);
  return false;
}

void ThrowTareException(JNIEnv* env, tare_status status, const char* message) {
  jbyteArray text = ToByteArray(env, message);
  if (text == nullptr) return;
  jobject error = env->NewObject(java.exception, java.make_exception, static_cast<jint>(status), text);
  if (!env->ExceptionCheck()) env->Throw(static_cast<jthrowable>(error));
}

jmethodID FindMethod(JNIEnv* env, const char* class_name, const char* name, const char* signature) {
  jclass type = env->ExceptionCheck() ? nullptr : env->FindClass(class_name);
  return type != nullptr ? env->GetMethodID(type, name, signature) : nullptr;
}

}  // namespace

void Check(tare_status status) {
  if (status != TARE_OK) throw Failure{status};
}

bool Run(JNIEnv* env, const std::function<void()>& body) {
  Call call;
  Call* outer_call = std::exchange(current_call, &call);
  tare_status status = TARE_OK;
  bool is_out_of_memory = false;
  try {
    body();
  } catch (const Failure& failure) {
    status = failure.status;
  } catch (const std::bad_alloc&) {
    is_out_of_memory = true;
  }
  current_call = outer_call;

  if (call.thrown != nullptr) {
    env->Throw(static_cast<jthrowable>(call.thrown));
    env->DeleteGlobalRef(call.thrown);
  }
  if (env->ExceptionCheck()) return false;
  if (is_out_of_memory || call.missed_listener) {
    ThrowTareException(env, TARE_OUT_OF_MEMORY, "out of memory");
  } else if (status != TARE_OK) {
    ThrowTareException(env, status, tare_last_error());
  }
  return !env->ExceptionCheck();
}

jbyteArray Answer(JNIEnv* env, const std::function<Parcel()>& body) {
  jbyteArray answer = nullptr;
  Run(env, [&] { answer = body().ToJava(env); });
  return answer;
}

Listener::Listener(JNIEnv* env, jobject listener) : listener_(env->NewGlobalRef(listener)), call_(current_call) {}

Listener::~Listener() {
  if (listener_ != nullptr) AttachedThread().env()->DeleteGlobalRef(listener_);
}

bool Listener::ReportTo(void* user, uint64_t done, uint64_t total) {
  return static_cast<const Listener*>(user)->Report(done, total);
}

bool Listener::Report(uint64_t done, uint64_t total) const {
  return CallBack(*call_, [&](JNIEnv* env) {
    return env->CallBooleanMethod(listener_, java.report, static_cast<jlong>(done), static_cast<jlong>(total)) != 0;
  });
}

bool Listener::Tell(const std::function<Parcel()>& arguments) const {
  if (current_call == nullptr) return true;
  return CallBack(*current_call, [&](JNIEnv* env) {
    jbyteArray parcel = arguments().ToJava(env);
    if (parcel == nullptr) return false;
    const bool goes_on = env->CallBooleanMethod(listener_, java.accept, parcel) != 0;
    env->DeleteLocalRef(parcel);  // a reply may have more tokens than Android has local references
    return goes_on;
  });
}

// A class that R8 has renamed or removed fails the load, with its name.
extern "C" JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM* vm, void* /*reserved*/) {
  java.vm = vm;
  JNIEnv* env = AttachedThread().env();
  java.make_exception = FindMethod(env, "tare/TareException", "<init>", "(I[B)V");
  java.report = FindMethod(env, "tare/Progress", "report", "(JJ)Z");
  java.accept = FindMethod(env, "tare/Native$Listener", "accept", "([B)Z");
  if (env->ExceptionCheck()) return JNI_ERR;
  java.exception = static_cast<jclass>(env->NewGlobalRef(env->FindClass("tare/TareException")));
  return JNI_VERSION_1_6;
}

TARE_NATIVE(jboolean, isInCallback) { return is_in_callback; }

}  // namespace tare::jni
