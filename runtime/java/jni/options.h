// Reads what the `write` methods of Source and of the Java options have written. The results point into the parcel.

#ifndef TARE_RUNTIME_JAVA_JNI_OPTIONS_H_
#define TARE_RUNTIME_JAVA_JNI_OPTIONS_H_

#include "runtime/java/jni/call.h"

namespace tare::jni {

tare_file ReadFile(ParcelReader& in);
tare_context_options ReadContextOptions(ParcelReader& in);
tare_session_options ReadSessionOptions(ParcelReader& in, Listener& progress);

}  // namespace tare::jni

#endif  // TARE_RUNTIME_JAVA_JNI_OPTIONS_H_
