// The native half of the stand-in org.pytorch.executorch.Module. Like the real one, it knows nothing of Tare.

#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor_ptr_maker.h>
#include <jni.h>

using executorch::extension::Module;

// NOLINTBEGIN(readability-identifier-naming, performance-no-int-to-ptr)
extern "C" {

JNIEXPORT jlong JNICALL Java_org_pytorch_executorch_Module_open(JNIEnv* env, jclass, jstring path) {
  const char* text = env->GetStringUTFChars(path, nullptr);
  auto* module = new Module(text, Module::LoadMode::Mmap);
  env->ReleaseStringUTFChars(path, text);
  return reinterpret_cast<jlong>(module);
}

JNIEXPORT void JNICALL Java_org_pytorch_executorch_Module_destroy(JNIEnv*, jclass, jlong module) {
  delete reinterpret_cast<Module*>(module);
}

// Loads the method at the first call. Null if that or the run fails.
JNIEXPORT jfloatArray JNICALL Java_org_pytorch_executorch_Module_run(JNIEnv* env, jclass, jlong module,
                                                                     jfloatArray input, jint rows) {
  const jsize count = env->GetArrayLength(input);
  std::vector<float> x(count);
  env->GetFloatArrayRegion(input, 0, count, x.data());
  const auto outputs =
      reinterpret_cast<Module*>(module)->forward(executorch::extension::from_blob(x.data(), {rows, count / rows}));
  if (!outputs.ok()) return nullptr;
  const executorch::aten::Tensor& y = outputs->at(0).toTensor();
  const auto size = static_cast<jsize>(y.numel());
  jfloatArray result = env->NewFloatArray(size);
  env->SetFloatArrayRegion(result, 0, size, y.const_data_ptr<float>());
  return result;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming, performance-no-int-to-ptr)
