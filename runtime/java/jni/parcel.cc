#include "runtime/java/jni/parcel.h"

#include <new>

namespace tare::jni {

jsize ArrayLength(size_t length) {
  if (length > INT32_MAX) throw std::bad_alloc();
  return static_cast<jsize>(length);
}

jbyteArray ToByteArray(JNIEnv* env, std::string_view bytes) {
  const jsize length = ArrayLength(bytes.size());
  jbyteArray array = env->NewByteArray(length);
  if (array != nullptr) env->SetByteArrayRegion(array, 0, length, reinterpret_cast<const jbyte*>(bytes.data()));
  return array;
}

jbyteArray Parcel::ToJava(JNIEnv* env) const { return ToByteArray(env, bytes_); }

void Parcel::PutField(const char* name) {
  constexpr int kNullLength = -1;
  if (name == nullptr) {
    Put(kNullLength);
  } else {
    Put(tare_string{name, std::strlen(name)});
  }
}

void Parcel::PutField(tare_string string) {
  Put(string.size);
  bytes_.append(string.data, string.data + string.size).push_back('\0');
}

void Parcel::PutField(tare_input bytes) { Put(tare_string{static_cast<const char*>(bytes.data), bytes.size}); }

void Parcel::PutField(tare_tokens tokens) {
  Put(tokens.count);
  for (const int32_t id : std::span(tokens.ids, tokens.count)) Put(id);
}

void Parcel::PutField(const tare_shape& shape) {
  Put(shape.rank);
  for (const size_t extent : std::span(shape.dims, shape.rank)) Put(extent);
}

void Parcel::PutField(const tare_port& port) {
  Put(port.type, port.bytes, port.scale, port.zero_point, port.dynamic_axes, port.shape, port.max_shape,
      port.dim_order);
}

}  // namespace tare::jni
