// Tare's C++ API: the handles of tare.h as objects that close themselves. Needs C++17, and works without exceptions.
// tare.h says who owns what and which calls may overlap. Here, `struct_size` is filled in for you.

#ifndef TARE_TARE_HPP_
#define TARE_TARE_HPP_

#include <initializer_list>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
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

template <typename Item>
Item ValueOr(const Item* item) {
  return item != nullptr ? *item : Item{};
}

// For a call that fills in a struct that begins with `struct_size`.
template <typename Info, typename Fill>
Expected<Info> Describe(const Fill& fill) {
  Info info{};
  info.struct_size = sizeof(info);
  const tare_status status = fill(&info);
  return {status, info};
}

inline std::string CopyBytes(tare_input bytes) {
  return std::string(std::string_view(static_cast<const char*>(bytes.data), bytes.size));
}

}  // namespace detail

// The options of a context and of its sessions, to set by name. A path is borrowed, not copied.
struct Options {
  Options() {
    context.struct_size = sizeof(context);
    session.struct_size = sizeof(session);
  }

  Expected<> Set(const char* name, const char* value) {
    return Expected<>(tare_set_option(&context, &session, name, value));
  }
  Expected<> SetFromEnvironment() { return Expected<>(tare_set_options_from_environment(&context, &session)); }

  tare_context_options context{};
  tare_session_options session{};
};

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
  Expected<tare_model_info> Describe() const {
    return detail::Describe<tare_model_info>([&](tare_model_info* info) { return tare_model_describe(get(), info); });
  }
  // As the model declares them, without loading a weight.
  Expected<std::vector<tare_port>> Inputs(const char* method = nullptr) const {
    std::vector<tare_port> ports;
    const tare_port* port = nullptr;
    tare_status status = TARE_OK;
    while ((status = tare_model_input(get(), method, ports.size(), &port)) == TARE_OK && port != nullptr) {
      ports.push_back(*port);
    }
    return {status, std::move(ports)};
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
    return detail::Describe<tare_cache_info>([&](tare_cache_info* info) { return tare_cache_describe(get(), info); });
  }
  // Adds a line to `damage` for each fault that it finds.
  Expected<tare_cache_info> InspectCache(bool read_entries, std::vector<std::string>& damage) {
    const auto add = [](void* lines, const char* line) {
      static_cast<std::vector<std::string>*>(lines)->emplace_back(line);
    };
    return detail::Describe<tare_cache_info>(
        [&](tare_cache_info* info) { return tare_cache_inspect(get(), read_entries, info, add, &damage); });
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

  tare_state_info state() const { return detail::ValueOr(tare_session_state(get())); }
  Expected<> Reset() { return Expected<>(tare_session_reset(get())); }
  Expected<> SaveState(const std::string& path, std::string_view note = {}) {
    return Expected<>(tare_session_save_state(get(), path.c_str(), {note.data(), note.size()}));
  }
  // Gives the note.
  Expected<std::string> RestoreState(const std::string& path) {
    tare_input note{};
    const tare_status status = tare_session_restore_state(get(), path.c_str(), &note);
    return {status, detail::CopyBytes(note)};
  }

  // The strings in these live as long as the session. A timing's operands are the session's too, and follow its runs.
  tare_stats stats() const { return detail::ValueOr(tare_session_stats(get())); }
  Expected<tare_graph_info> DescribeGraph() const {
    const tare_graph_info* info = nullptr;
    const tare_status status = tare_session_describe_graph(get(), &info);
    return {status, detail::ValueOr(info)};
  }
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
