// Tare's C++ API: the handles of tare.h as objects that close themselves. Needs C++17, and works without exceptions.
// tare.h says who owns what and which calls may overlap. Here, `struct_size` is filled in for you.

#ifndef TARE_TARE_HPP_
#define TARE_TARE_HPP_

#include <initializer_list>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tare/tare.h"

namespace tare {
// Keeps these names apart from the library's own when it is linked statically.
inline namespace v1 {

struct Error {
  tare_status status = TARE_OK;
  std::string message;
};

template <typename T = void>
class Expected;

// Success, or an error.
template <>
class [[nodiscard]] Expected<void> {
 public:
  explicit Expected(tare_status status) : error_{status, status == TARE_OK ? "" : tare_last_error()} {}

  explicit operator bool() const { return error_.status == TARE_OK; }
  const Error& error() const { return error_; }

 private:
  Error error_;
};

// A value, or an error. Test it before you take the value.
template <typename T>
class [[nodiscard]] Expected : public Expected<> {
 public:
  Expected(tare_status status, T value) : Expected<>(status), value_(std::move(value)) {}

  T& operator*() & { return value_; }
  const T& operator*() const& { return value_; }
  T operator*() && { return std::move(value_); }
  T* operator->() { return &value_; }
  const T* operator->() const { return &value_; }

 private:
  T value_;
};

// An argument that is a list in braces, a vector, an array or a span. It borrows the items.
template <typename T>
class List {
 public:
  List() = default;
  List(const std::initializer_list<T>& items) : List(std::data(items), items.size()) {}
  template <typename Items, typename = decltype(std::data(std::declval<const Items&>()))>
  List(const Items& items) : List(std::data(items), std::size(items)) {}

  const T* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  List(const T* data, size_t size) : data_(data), size_(size) {}

  const T* data_ = nullptr;
  size_t size_ = 0;
};

// The bytes of a vector, an array or a span.
template <typename Items>
tare_input In(const Items& items) {
  return {std::data(items), std::size(items) * sizeof(*std::data(items))};
}
template <typename Items>
tare_output Out(Items&& items) {
  return {std::data(items), std::size(items) * sizeof(*std::data(items))};
}

// More than TARE_MAX_RANK extents make a shape that every call refuses.
inline tare_shape Dims(List<size_t> extents) {
  tare_shape shape{extents.size(), {}};
  for (size_t i = 0; i < extents.size() && i < TARE_MAX_RANK; ++i) shape.dims[i] = extents.data()[i];
  return shape;
}

namespace detail {

// Owns a handle. Moves, and does not copy; an empty one fails its calls with TARE_BAD_ARGUMENT.
template <typename Handle, void (*Close)(Handle*)>
class Owner {
 public:
  explicit Owner(Handle* handle = nullptr) : handle_(handle) {}

  Handle* get() const { return handle_.get(); }

 private:
  struct Closer {
    void operator()(Handle* handle) const { Close(handle); }
  };
  std::unique_ptr<Handle, Closer> handle_;
};

template <typename Object, typename Handle, typename Make>
Expected<Object> Adopt(const Make& make) {
  Handle* handle = nullptr;
  const tare_status status = make(&handle);
  return {status, Object(handle)};
}

template <typename Item, typename Handle>
std::vector<Item> Collect(const Item* (*at)(const Handle*, size_t), const Handle* handle) {
  std::vector<Item> items;
  while (const Item* item = at(handle, items.size())) items.push_back(*item);
  return items;
}

}  // namespace detail

class Model : public detail::Owner<tare_model, tare_model_close> {
 public:
  using Owner::Owner;

  static Expected<Model> Open(tare_file file, List<tare_file> data_files = {}) {
    return detail::Adopt<Model, tare_model>(
        [&](tare_model** model) { return tare_model_open(file, data_files.data(), data_files.size(), model); });
  }
  static Expected<Model> Open(const std::string& path) { return Open(tare_path(path.c_str())); }

  std::vector<std::string> methods() const {
    std::vector<std::string> names;
    while (const char* name = tare_model_method(get(), names.size())) names.emplace_back(name);
    return names;
  }
};

class Context : public detail::Owner<tare_context, tare_context_close> {
 public:
  using Owner::Owner;

  static Expected<Context> Create(tare_context_options options = {}) {
    options.struct_size = sizeof(options);
    return detail::Adopt<Context, tare_context>(
        [&](tare_context** context) { return tare_context_create(&options, context); });
  }

  size_t threads() const { return tare_context_threads(get()); }
  Expected<> ReleaseMemory() { return Expected<>(tare_context_release_memory(get())); }

  Expected<> FillCache(const Model& model, tare_session_options options = {}) {
    options.struct_size = sizeof(options);
    return Expected<>(tare_cache_fill(get(), model.get(), &options));
  }
  Expected<tare_cache_info> DescribeCache() {
    tare_cache_info info{};
    info.struct_size = sizeof(info);
    const tare_status status = tare_cache_describe(get(), &info);
    return {status, info};
  }
  Expected<> VerifyCache() { return Expected<>(tare_cache_verify(get())); }
  Expected<> PruneCache(uint64_t max_bytes = 0) { return Expected<>(tare_cache_prune(get(), max_bytes)); }
  Expected<> ClearCache() { return Expected<>(tare_cache_clear(get())); }

  Expected<> Pack(const Model& model, const std::string& path, tare_pack_options options = {}) {
    options.struct_size = sizeof(options);
    return Expected<>(tare_model_pack(get(), model.get(), path.c_str(), &options));
  }
  Expected<> Unpack(const Model& model, List<const char*> paths, tare_pack_options options = {}) {
    options.struct_size = sizeof(options);
    return Expected<>(tare_model_unpack(get(), model.get(), paths.data(), paths.size(), &options));
  }
  Expected<> Verify(const Model& model) { return Expected<>(tare_model_verify(get(), model.get())); }
};

class Session : public detail::Owner<tare_session, tare_session_close> {
 public:
  using Owner::Owner;

  static Expected<Session> Open(Context& context, const Model& model, tare_session_options options = {}) {
    options.struct_size = sizeof(options);
    return detail::Adopt<Session, tare_session>(
        [&](tare_session** session) { return tare_session_open(context.get(), model.get(), &options, session); });
  }

  // As of the last Resize.
  std::vector<tare_port> inputs() const { return detail::Collect(tare_session_input, get()); }
  std::vector<tare_port> outputs() const { return detail::Collect(tare_session_output, get()); }

  Expected<> Resize(List<tare_shape> shapes) {
    return Expected<>(tare_session_resize(get(), shapes.data(), shapes.size()));
  }
  Expected<> Run(List<tare_input> from, List<tare_output> to) {
    return Expected<>(tare_session_run(get(), from.data(), from.size(), to.data(), to.size()));
  }

  tare_state_info state() const { return get() != nullptr ? *tare_session_state(get()) : tare_state_info{}; }
  Expected<> Reset() { return Expected<>(tare_session_reset(get())); }

  // The strings in these live as long as the session. A timing's operands are the session's too, and follow its runs.
  tare_stats stats() const { return get() != nullptr ? *tare_session_stats(get()) : tare_stats{}; }
  std::vector<tare_audit_row> audit() const { return detail::Collect(tare_session_audit, get()); }
  std::vector<tare_timing> timings() const { return detail::Collect(tare_session_timing, get()); }
  std::vector<tare_kind_timing> kind_timings() const { return detail::Collect(tare_session_kind_timing, get()); }
};

class Builder : public detail::Owner<tare_builder, tare_builder_close> {
 public:
  using Owner::Owner;

  static Expected<Builder> Create() { return detail::Adopt<Builder, tare_builder>(tare_builder_create); }

  tare_value Input(tare_tensor tensor) {
    tensor.struct_size = sizeof(tensor);
    return tare_builder_input(get(), &tensor);
  }
  tare_value Constant(tare_tensor tensor) {
    tensor.struct_size = sizeof(tensor);
    return tare_builder_constant(get(), &tensor);
  }
  // `node` gives the attributes, and `output` the output's type if it is not the default.
  tare_value Node(const char* op, List<tare_value> inputs, tare_node node = {},
                  std::optional<tare_tensor> output = {}) {
    node.struct_size = sizeof(node);
    node.op = op;
    node.inputs = inputs.data();
    node.input_count = inputs.size();
    if (output) {
      output->struct_size = sizeof(*output);
      node.output = &*output;
    }
    return tare_builder_node(get(), &node);
  }

  Expected<> EndMethod(const std::string& name, List<tare_value> outputs) {
    return Expected<>(tare_builder_end_method(get(), name.c_str(), outputs.data(), outputs.size()));
  }
  Expected<> Save(const std::string& path) const { return Expected<>(tare_builder_save(get(), path.c_str())); }
};

}  // namespace v1
}  // namespace tare

#endif  // TARE_TARE_HPP_
