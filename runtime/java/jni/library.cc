// The native methods that need no handle.

#include "runtime/java/jni/call.h"

namespace tare::jni {

TARE_NATIVE(jbyteArray, version) {
  return Answer(env, [] { return Parcel(tare_version()); });
}

TARE_NATIVE(jboolean, hasText) { return TARE_JNI_HAS_TEXT; }

TARE_NATIVE(jboolean, hasImporter) { return TARE_JNI_HAS_IMPORTER; }

TARE_NATIVE(jlong, address, jobject buffer) { return reinterpret_cast<jlong>(env->GetDirectBufferAddress(buffer)); }

}  // namespace tare::jni
