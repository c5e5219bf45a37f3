#ifndef TARE_RUNTIME_JAVA_JNI_CONTEXT_H_
#define TARE_RUNTIME_JAVA_JNI_CONTEXT_H_

#include "runtime/java/jni/call.h"

namespace tare::jni {

// A TareContext's handle also owns its log listener, so it is not the C handle itself.
tare_context* ContextOf(jlong handle);

}  // namespace tare::jni

#endif  // TARE_RUNTIME_JAVA_JNI_CONTEXT_H_
