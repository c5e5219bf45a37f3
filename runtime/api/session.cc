// Sessions: loading a method, running it, and what it tells of both.

#include <deque>

#include "backend/compiler/compile.h"
#include "backend/compiler/state_file.h"
#include "runtime/api/boundary.h"
#include "runtime/api/graph_info.h"
#include "runtime/api/handles.h"
#include "runtime/api/profile.h"
#include "runtime/options.h"
#include "runtime/platform.h"
#include "runtime/ports.h"
#include "runtime/threads.h"
#include "runtime/upkeep.h"

namespace tare::api {
namespace {

using Clock = std::chrono::steady_clock;

Result<tare_session_options> ReadLoadArguments(const tare_context* context, const tare_model* model,
                                               const tare_session_options* given) {
  TARE_TRY(Require(context, "the context"));
  TARE_TRY(Require(model, "the model"));
  TARE_ASSIGN(tare_session_options options, ReadStruct(given, "tare_session_options"));
  TARE_TRY(ReadEngine(options.engine).status());
  if (options.method == nullptr) options.method = "";
  return options;
}

Result<std::unique_ptr<Executable>> Load(const tare_context& context, const ModelFile& model, std::string_view name,
                                         const tare_session_options& options) {
  const SharedResources& resources = *context.resources;
  CompileOptions settings = CompileOptionsFrom(options);
  settings.cache = resources.cache.get();
  settings.pool = resources.pool.get();

  TARE_ASSIGN(const size_t method, model.FindMethod(name));
  TARE_ASSIGN(Graph graph, model.ReadMethod(name));
  TARE_ASSIGN(auto executable, Compile(std::move(graph), settings));
  const CacheStats& stats = executable->audit().stats;
  context.Log(TARE_LOG_INFO, "loaded '", model.methods()[method], "': ", stats.hits, " hits, ", stats.misses,
              " misses, ", stats.mapped_bytes, " bytes mapped, ", stats.heap_bytes, " in memory");
  if (!stats.fallback_reason.empty() && stats.fallback_reason != resources.cache->fallback_reason()) {
    context.Log(TARE_LOG_WARNING, "weight cache: ", stats.fallback_reason);
  }
  return executable;
}

Status FillCache(const tare_context& context, const ModelFile& model, const tare_session_options& options) {
  WeightCache& cache = *context.resources->cache;
  TARE_TRY(cache.Info().status());
  const std::string named = options.method;
  // On a full disk, making room for one method may drop those before it. The second round finds room for all.
  for (int round = 0; round < 2; ++round) {
    cache.StopSharing();
    std::vector<WeightCache::Entry> in_use;  // so that one method does not evict another
    std::vector<Digest> stored;
    Status taken;
    for (const std::string& method : named.empty() ? model.methods() : std::vector{named}) {
      TARE_ASSIGN(const auto executable, Load(context, model, method, options));
      const Audit& audit = executable->audit();
      for (const Audit::Entry& entry : audit.entries) {
        if (entry.mapped && !entry.in_model) stored.push_back(entry.key);
      }
      if (audit.stats.heap_bytes != 0) {
        taken = IoError("the cache did not take every weight: ", audit.stats.fallback_reason);
        break;
      }
      std::ranges::copy(executable->entries(), std::back_inserter(in_use));
    }
    if (std::ranges::all_of(stored, [&](const Digest& key) { return cache.IsInFile(key); })) {
      return taken.ok() ? cache.Commit() : taken;
    }
  }
  return IoError("the cache did not take every weight: some were evicted while it was being filled");
}

tare_state_info DescribeState(const Executable& executable) {
  const std::span<const StateBuffer> states = executable.states();
  tare_state_info described{.buffers = states.size(),
                            .positional = std::ranges::all_of(states, &StateBuffer::in_place)};
  for (const StateBuffer& state : states) described.max_bytes += state.size();
  return described;
}

// Checks the caller's buffers against the ports, and collects their addresses.
template <typename Buffer, typename Address>
Status TakeBuffers(const char* kind, std::span<const Buffer> buffers, std::span<const tare_port> ports,
                   std::vector<Address>& addresses) {
  if (buffers.size() != ports.size()) {
    return BadArgument("the model has ", ports.size(), " ", kind, "(s), but got ", buffers.size());
  }
  for (size_t i = 0; i < ports.size(); ++i) {
    if (buffers[i].size < ports[i].bytes) {
      return BadArgument(kind, " ", i, " has ", buffers[i].size, " bytes, but ", static_cast<DataType>(ports[i].type),
                         " ", *ReadShape(ports[i].shape), " needs ", ports[i].bytes);
    }
    if (buffers[i].data == nullptr && ports[i].bytes != 0) return BadArgument(kind, " ", i, " is null");
    addresses[i] = buffers[i].data;
  }
  return {};
}

bool Overlap(const void* a, size_t a_size, const void* b, size_t b_size) {
  const auto a_start = reinterpret_cast<uintptr_t>(a);
  const auto b_start = reinterpret_cast<uintptr_t>(b);
  return std::max(a_start, b_start) < std::min(a_start + a_size, b_start + b_size);
}

template <typename T>
const T* ItemOrNull(const std::vector<T>& items, size_t index) {
  return index < items.size() ? &items[index] : nullptr;
}

}  // namespace
}  // namespace tare::api

using namespace tare;
using namespace tare::api;

struct tare_session {  // NOLINT(readability-identifier-naming)
 public:
  tare_session(std::shared_ptr<SharedResources> resources, std::unique_ptr<Executable> executable,
               Clock::duration load_time)
      : resources_(std::move(resources)), executable_(std::move(executable)), profile_(*executable_) {
    const Graph& graph = executable_->graph();
    inputs = ToPublic(graph, graph.inputs);
    outputs = ToPublic(graph, graph.outputs);
    for (const Port& port : graph.inputs) shapes_.push_back(graph.values[port.value].shape);
    input_addresses_.resize(inputs.size());
    output_addresses_.resize(outputs.size());
    DescribeLoad(load_time);
    state = DescribeState(*executable_);
    const MutexLock guard(resources_->mutex);
    resources_->sessions.insert(this);
  }

  ~tare_session() {
    const MutexLock guard(resources_->mutex);
    resources_->sessions.erase(this);
  }

  Status Resize(std::span<const tare_shape> given) {
    if (given.size() != inputs.size()) {
      return BadArgument("the model has ", inputs.size(), " input(s), but got ", given.size(), " shape(s)");
    }
    std::vector<Shape> shapes;
    for (size_t i = 0; i < given.size(); ++i) {
      TARE_ASSIGN(const Shape logical, ReadShape(given[i]).In("input ", i));
      TARE_ASSIGN(shapes.emplace_back(), AcceptInputShape(executable_->graph(), i, logical));
    }
    const MutexLock guard(busy_);
    TARE_TRY(Reshape(shapes));
    shapes_ = std::move(shapes);
    return {};
  }

  Status Run(std::span<const tare_input> input_buffers, std::span<const tare_output> output_buffers) {
    const MutexLock guard(busy_);
    TARE_TRY(Reshape(shapes_));
    TARE_TRY(TakeBuffers("input", input_buffers, inputs, input_addresses_));
    TARE_TRY(TakeBuffers("output", output_buffers, outputs, output_addresses_));
    TARE_TRY(CheckOutputsDoNotOverlap());
    TARE_TRY(executable_->Run(input_addresses_, output_addresses_));
    profile_.Record(*executable_);
    return {};
  }

  Status Reset() {
    const MutexLock guard(busy_);
    return executable_->ResetState();
  }

  Status SaveState(const char* path, Bytes note) {
    const MutexLock guard(busy_);
    return SaveStateFile(*executable_, note, path);
  }

  Status RestoreState(const char* path, tare_input* note) {
    const MutexLock guard(busy_);
    Status restored = RestoreStateFile(*executable_, path, restored_note_);
    if (note != nullptr) *note = {restored_note_.data(), restored_note_.size()};
    return restored;
  }

  void ReleaseMemoryUnlessBusy() {
    if (!busy_.TryLock()) return;
    const MutexLock guard(busy_, std::adopt_lock);
    ReleaseMemory(*executable_, std::make_shared<Workspace>());
  }

  // Made at the first call, since a launch should not pay for it.
  const tare_graph_info& graph_info() const {
    if (!graph_info_) graph_info_.emplace(*executable_);
    return graph_info_->get();
  }

  const Profile& profile() const { return profile_; }
  Profile& profile() { return profile_; }
  // For what a release of memory does not touch.
  Executable& executable() const { return *executable_; }

  // Callers hold pointers into these, so their sizes never change.
  std::vector<tare_port> inputs;
  std::vector<tare_port> outputs;
  std::vector<tare_audit_row> audit;
  tare_stats stats{};
  tare_state_info state{};

 private:
  const char* Keep(std::string text) { return texts_.emplace_back(std::move(text)).c_str(); }

  void DescribeLoad(std::chrono::nanoseconds load_time) {
    const Audit& found = executable_->audit();
    stats = ToPublic(found.stats);
    stats.load_nanoseconds = static_cast<uint64_t>(load_time.count());
    for (const Audit::Source& source : found.constants) {
      tare_audit_row row{
          source.name.c_str(), source.bytes, source.bytes_read, source.bytes_held, source.released_after, "", ""};
      row.constant_index = &source - found.constants.data();
      if (source.entries.empty()) audit.push_back(row);
      for (size_t index : source.entries) {
        const Audit::Entry& entry = found.entries[index];
        row.entry_key = Keep(ToString(entry.key));
        row.entry_kind = entry.kind.c_str();
        row.entry_bytes = entry.bytes;
        row.hit = entry.hit;
        row.mapped = entry.mapped;
        row.in_model = entry.in_model;
        audit.push_back(row);
      }
    }
  }

  Status Reshape(std::span<const Shape> shapes) TARE_REQUIRES(busy_) {
    TARE_TRY(executable_->Reshape(shapes));
    const auto update = [this](std::vector<tare_port>& described, const std::vector<Port>& ports) {
      for (size_t i = 0; i < ports.size(); ++i) SetShape(described[i], ports[i], executable_->shape(ports[i]));
    };
    update(inputs, executable_->graph().inputs);
    update(outputs, executable_->graph().outputs);
    return {};
  }

  Status CheckOutputsDoNotOverlap() const TARE_REQUIRES(busy_) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      const auto overlaps = std::bind_front(Overlap, output_addresses_[i], outputs[i].bytes);
      for (size_t j = 0; j < inputs.size(); ++j) {
        if (overlaps(input_addresses_[j], inputs[j].bytes)) return BadArgument("output ", i, " overlaps input ", j);
      }
      for (size_t j = 0; j < i; ++j) {
        if (overlaps(output_addresses_[j], outputs[j].bytes)) return BadArgument("output ", i, " overlaps output ", j);
      }
    }
    return {};
  }

  std::shared_ptr<SharedResources> resources_;  // first, so that the pool outlives the executable
  std::unique_ptr<Executable> executable_;
  Profile profile_;
  mutable std::optional<GraphInfo> graph_info_;
  std::deque<std::string> texts_;

  // Held during a resize or a run, so that another thread does not release the executable's memory meanwhile.
  Mutex busy_;
  std::vector<Shape> shapes_ TARE_GUARDED_BY(busy_);  // of the inputs, in memory order
  std::vector<const void*> input_addresses_ TARE_GUARDED_BY(busy_);
  std::vector<void*> output_addresses_ TARE_GUARDED_BY(busy_);
  std::vector<std::byte> restored_note_ TARE_GUARDED_BY(busy_);
};

tare_status tare_session_open(tare_context* context, const tare_model* model, const tare_session_options* options,
                              tare_session** session) {
  return GuardNew(session, [&]() -> Result<std::unique_ptr<tare_session>> {
    const Clock::time_point start = Clock::now();
    TARE_ASSIGN(const tare_session_options known, ReadLoadArguments(context, model, options));
    TARE_ASSIGN(auto executable, Load(*context, *model->file, known.method, known));
    return std::make_unique<tare_session>(context->resources, std::move(executable), Clock::now() - start);
  });
}

void tare_session_close(tare_session* session) { delete session; }

tare_status tare_cache_fill(tare_context* context, const tare_model* model, const tare_session_options* options) {
  return Guard([&]() -> Status {
    TARE_ASSIGN(const tare_session_options known, ReadLoadArguments(context, model, options));
    return FillCache(*context, *model->file, known);
  });
}

tare_status tare_context_release_memory(tare_context* context) {
  return Guard([&]() -> Status {
    TARE_TRY(Require(context, "the context"));
    const MutexLock guard(context->resources->mutex);
    for (tare_session* session : context->resources->sessions) session->ReleaseMemoryUnlessBusy();
    platform::ReleaseFreeHeap();
    return {};
  });
}

tare_status tare_session_resize(tare_session* session, const tare_shape* shapes, size_t count) {
  return Guard([&]() -> Status {
    TARE_TRY(Require(session, "the session"));
    TARE_ASSIGN(const auto listed, ReadArray(shapes, count, "the list of shapes"));
    return session->Resize(listed);
  });
}

tare_status tare_session_run(tare_session* session, const tare_input* inputs, size_t input_count,
                             const tare_output* outputs, size_t output_count) {
  return Guard([&]() -> Status {
    TARE_TRY(Require(session, "the session"));
    TARE_ASSIGN(const auto input_buffers, ReadArray(inputs, input_count, "the list of inputs"));
    TARE_ASSIGN(const auto output_buffers, ReadArray(outputs, output_count, "the list of outputs"));
    return session->Run(input_buffers, output_buffers);
  });
}

const tare_port* tare_session_input(const tare_session* session, size_t index) {
  return session != nullptr ? ItemOrNull(session->inputs, index) : nullptr;
}

const tare_port* tare_session_output(const tare_session* session, size_t index) {
  return session != nullptr ? ItemOrNull(session->outputs, index) : nullptr;
}

const tare_state_info* tare_session_state(const tare_session* session) {
  return session != nullptr ? &session->state : nullptr;
}

tare_status tare_session_reset(tare_session* session) {
  return Guard([&]() -> Status {
    TARE_TRY(Require(session, "the session"));
    return session->Reset();
  });
}

void tare_session_watch_runs(tare_session* session, tare_progress_callback progress, void* user) {
  if (session == nullptr) return;
  session->executable().on_run_progress = nullptr;
  if (progress == nullptr) return;
  // Two pointers, which std::function holds without allocating.
  session->executable().on_run_progress = [=](uint64_t done, uint64_t total) { return progress(user, done, total); };
}

uint64_t tare_session_state_bytes(const tare_session* session, size_t tokens) {
  return session != nullptr ? session->executable().MaxStateBytes(tokens) : 0;
}

size_t tare_session_plan_sequence(tare_session* session, size_t shared, size_t length) {
  return session != nullptr ? session->executable().PlanSequence(shared, length) : 0;
}

tare_status tare_session_save_state(tare_session* session, const char* path, tare_input note) {
  return Guard([&]() -> Status {
    TARE_TRY(Require(session, "the session"));
    TARE_TRY(Require(path, "the path"));
    TARE_ASSIGN(const Bytes bytes, ReadArray(static_cast<const std::byte*>(note.data), note.size, "the note"));
    return session->SaveState(path, bytes);
  });
}

tare_status tare_session_restore_state(tare_session* session, const char* path, tare_input* note) {
  return Guard([&]() -> Status {
    TARE_TRY(Require(session, "the session"));
    TARE_TRY(Require(path, "the path"));
    return session->RestoreState(path, note);
  });
}

void tare_session_sum_timings(tare_session* session) {
  if (session != nullptr) session->profile().BeginSums();
}

const tare_stats* tare_session_stats(const tare_session* session) {
  return session != nullptr ? &session->stats : nullptr;
}

tare_status tare_session_describe_graph(const tare_session* session, const tare_graph_info** info) {
  return Guard([&]() -> Status {
    TARE_TRY(Require(session, "the session"));
    TARE_TRY(Require(info, "the place for the description"));
    *info = &session->graph_info();
    return {};
  });
}

const tare_audit_row* tare_session_audit(const tare_session* session, size_t index) {
  return session != nullptr ? ItemOrNull(session->audit, index) : nullptr;
}

const tare_timing* tare_session_timing(const tare_session* session, size_t index) {
  return session != nullptr ? ItemOrNull(session->profile().timings(), index) : nullptr;
}

const tare_kind_timing* tare_session_kind_timing(const tare_session* session, size_t index) {
  return session != nullptr ? ItemOrNull(session->profile().kinds(), index) : nullptr;
}
