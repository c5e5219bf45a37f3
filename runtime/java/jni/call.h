// What every native method of tare.Native does: it turns a failure into a Java exception, and carries callbacks to
// Java. The Java side has refused null arrays and closed handles, and keeps each handle open during the call.
//
// A listener may run on one of Tare's threads, where no Java code could catch what it throws. So that is set aside,
// the work is cancelled, and it is thrown again on the caller's thread once the C API has returned.

#ifndef TARE_RUNTIME_JAVA_JNI_CALL_H_
#define TARE_RUNTIME_JAVA_JNI_CALL_H_

#include <functional>

#include "runtime/java/jni/parcel.h"

// NOLINTBEGIN(bugprone-macro-parentheses)
#define TARE_NATIVE(type, name, ...)                                                      \
  extern "C" JNIEXPORT type JNICALL Java_tare_Native_##name([[maybe_unused]] JNIEnv* env, \
                                                            jclass __VA_OPT__(, ) __VA_ARGS__)
// NOLINTEND(bugprone-macro-parentheses)

namespace tare::jni {

template <typename Handle>
Handle* As(jlong pointer) {
  return reinterpret_cast<Handle*>(pointer);  // NOLINT(performance-no-int-to-ptr)
}

// Unless all is well, leaves the body of Run, Answer or Open, which then throws a TareException.
void Check(tare_status status);

// False if an exception is now pending.
bool Run(JNIEnv* env, const std::function<void()>& body);

// For a method that returns a parcel.
jbyteArray Answer(JNIEnv* env, const std::function<Parcel()>& body);

// For a method that returns a handle. Java never sees one that was made while a listener threw, so it is closed here.
template <typename Handle, typename Body>
jlong Open(JNIEnv* env, void (*close)(Handle*), const Body& body) {
  Handle* handle = nullptr;
  if (Run(env, [&] { body(&handle); })) return reinterpret_cast<jlong>(handle);
  close(handle);
  return 0;
}

// One call of Run.
struct Call;

// A tare.Progress or a tare.Native.Listener, or null, which any thread may call.
class Listener {
 public:
  Listener(JNIEnv* env, jobject listener);
  Listener(const Listener&) = delete;
  ~Listener();

  // `callback` if there is a listener.
  template <typename Callback>
  Callback IfAny(Callback callback) const {
    return listener_ != nullptr ? callback : nullptr;
  }

  // For a tare.Progress. The `user` for it is this listener, which must not outlive the call that made it.
  tare_progress_callback progress() const { return IfAny(&ReportTo); }
  bool Report(uint64_t done, uint64_t total) const;

  // For a tare.Native.Listener, which is told only on a thread that is within Run. False asks C to stop.
  bool Tell(const std::function<Parcel()>& arguments) const;

 private:
  static bool ReportTo(void* user, uint64_t done, uint64_t total);

  jobject listener_;  // a global reference
  Call* call_;
};

}  // namespace tare::jni

#endif  // TARE_RUNTIME_JAVA_JNI_CALL_H_
