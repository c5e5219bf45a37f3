// The C++ side of tare/Parcel.java, which gives the layout. Both sides are built together, so a parcel is trusted.

#ifndef TARE_RUNTIME_JAVA_JNI_PARCEL_H_
#define TARE_RUNTIME_JAVA_JNI_PARCEL_H_

#include <jni.h>
#include <tare/text.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

namespace tare::jni {

// What it returns points into it.
class ParcelReader {
 public:
  ParcelReader(JNIEnv* env, jbyteArray parcel) : bytes_(env->GetArrayLength(parcel), '\0') {
    env->GetByteArrayRegion(parcel, 0, bytes_.size(), reinterpret_cast<jbyte*>(bytes_.data()));
  }
  ParcelReader(const ParcelReader&) = delete;

  uint64_t Long() {
    uint64_t value = 0;
    std::memcpy(&value, Take(sizeof(value)), sizeof(value));
    return value;
  }
  size_t Size() { return std::min<uint64_t>(Long(), SIZE_MAX); }
  bool Bool() { return Long() != 0; }
  uint64_t Flag(uint64_t flag) { return Bool() ? flag : 0; }
  double Double() { return std::bit_cast<double>(Long()); }
  void* Address() { return reinterpret_cast<void*>(Long()); }  // NOLINT(performance-no-int-to-ptr)

  // Null has no data.
  tare_string String() {
    const auto size = static_cast<int64_t>(Long());
    return size < 0 ? tare_string{} : tare_string{Take(size + 1), static_cast<size_t>(size)};
  }
  const char* Name() { return String().data; }
  tare_input Bytes() {
    const tare_string bytes = String();
    return {bytes.data, bytes.size};
  }

  template <typename ReadItem>
  auto List(const ReadItem& read) {
    std::vector<decltype(read())> items(Size());
    std::generate(items.begin(), items.end(), read);
    return items;
  }

 private:
  const char* Take(size_t size) {
    position_ += size;
    return &bytes_[position_ - size];
  }

  std::string bytes_;
  size_t position_ = 0;
};

class Parcel {
 public:
  template <typename... Fields>
  explicit Parcel(const Fields&... fields) {
    Put(fields...);
  }

  template <typename... Fields>
  void Put(const Fields&... fields) {
    (PutField(fields), ...);
  }

  // `fields_of` makes the parcel of one item.
  template <typename Item, typename FieldsOf>
  static Parcel List(const Item* items, size_t count, const FieldsOf& fields_of) {
    Parcel list(count);
    for (const Item& item : std::span(items, count)) list.Put(fields_of(item));
    return list;
  }

  // The same for a list that C gives by index, with NULL past the last.
  template <typename ItemAt, typename FieldsOf>
  static Parcel List(const ItemAt& item_at, const FieldsOf& fields_of) {
    Parcel items;
    size_t count = 0;
    while (const auto* item = item_at(count)) {
      items.Put(fields_of(item));
      ++count;
    }
    return Parcel(count, items);
  }

  // Null, with an exception pending, if Java has no room for it.
  jbyteArray ToJava(JNIEnv* env) const;

 private:
  template <typename Number>
  requires std::is_arithmetic_v<Number> || std::is_enum_v<Number>
  void PutField(Number number) {
    const auto wide = static_cast<std::conditional_t<std::is_floating_point_v<Number>, double, int64_t>>(number);
    bytes_.append(reinterpret_cast<const char*>(&wide), sizeof(wide));
  }
  void PutField(const char* name);
  void PutField(tare_string string);
  void PutField(tare_input bytes);
  void PutField(tare_tokens tokens);
  void PutField(const tare_shape& shape);
  void PutField(const tare_port& port);
  void PutField(const Parcel& fields) { bytes_ += fields.bytes_; }

  std::string bytes_;
};

// Java's arrays have fewer than 2^31 elements, so a longer one is std::bad_alloc.
jsize ArrayLength(size_t length);
jbyteArray ToByteArray(JNIEnv* env, std::string_view bytes);

// A copy of an int[].
class Tokens {
 public:
  Tokens(JNIEnv* env, jintArray ids) : ids_(env->GetArrayLength(ids)) {
    env->GetIntArrayRegion(ids, 0, ids_.size(), ids_.data());
  }
  tare_tokens get() const { return {ids_.data(), ids_.size()}; }

 private:
  std::vector<int32_t> ids_;
};

}  // namespace tare::jni

#endif  // TARE_RUNTIME_JAVA_JNI_PARCEL_H_
