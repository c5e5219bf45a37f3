// Tare's C API. docs/api.md is the guide to it.
//
// Errors     A call that can fail returns a tare_status, and tare_last_error() says why. No call throws, aborts or
//            prints, even when memory runs out. A handle that a failed call was to make is set to NULL.
// Ownership  Close each handle once, in any order; closing NULL does nothing. Arguments are borrowed only for the
//            call, unless their comment says otherwise. What a handle returns is its own, and lives as long as it.
// Threads    Calls on a context or a model may overlap. Calls on one session or one builder may not, but any
//            thread may make them. Closing a handle overlaps with no other call on it. Callbacks must return
//            normally, and must not call Tare.
// Growth     A struct that begins with `struct_size` may gain fields at its end. Zero it, set `struct_size` to its
//            sizeof, and fill in what you need: zero always means the default. Structs that Tare returns by pointer
//            may gain fields too.

#ifndef TARE_TARE_H_
#define TARE_TARE_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifndef TARE_API
#define TARE_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
#define TARE_ENUM_BASE : int  // as in C, a number that has no name is still a value
extern "C" {
#else
#define TARE_ENUM_BASE
#endif

// NOLINTBEGIN(readability-identifier-naming)

typedef struct tare_context tare_context;  // a weight cache and a thread pool, for any number of models
typedef struct tare_model tare_model;      // an open .tare or .pte file
typedef struct tare_session tare_session;  // one method of a model, ready to run
typedef struct tare_builder tare_builder;  // a model in the making

typedef enum tare_status TARE_ENUM_BASE {
  TARE_OK = 0,
  TARE_BAD_MODEL = 1,     // damaged or inconsistent
  TARE_UNSUPPORTED = 2,   // well formed, but past what Tare runs or past a limit
  TARE_NEEDS_HOST = 3,    // has control flow or operators that only ExecuTorch can run
  TARE_BAD_ARGUMENT = 4,  // the caller's mistake
  TARE_IO_ERROR = 5,
  TARE_OUT_OF_MEMORY = 6,
  TARE_INTERNAL_ERROR = 7,
  TARE_CANCELLED = 8,
  TARE_CONTEXT_FULL = 9,  // only from tare/text.h
} tare_status;

// Why this thread's last failed call failed. Valid until its next failure, and never NULL.
TARE_API const char* tare_last_error(void);
// Such as "0.1.0".
TARE_API const char* tare_version(void);

// ---- Files ----

typedef enum tare_file_kind TARE_ENUM_BASE {
  TARE_FILE_NONE = 0,
  TARE_FILE_PATH = 1,
  TARE_FILE_MEMORY = 2,
  TARE_FILE_DESCRIPTOR = 3,
} tare_file_kind;

// Where a model, a data file or a cache is. Make one with the three functions below.
typedef struct tare_file {
  tare_file_kind kind;
  int descriptor;
  const void* pointer;  // the path or the memory
  uint64_t offset;
  uint64_t length;
} tare_file;

static inline tare_file tare_path(const char* path) {
  const tare_file file = {TARE_FILE_PATH, -1, path, 0, 0};
  return file;
}

// Not copied: the memory must stay as it is until the model is closed. Any alignment will do.
static inline tare_file tare_memory(const void* data, size_t size) {
  const tare_file file = {TARE_FILE_MEMORY, -1, data, 0, size};
  return file;
}

// Tare duplicates the descriptor, so close yours when the call returns. Its position is neither used nor moved.
// Any offset will do, and length 0 means the rest of the file. For a cache, both must be 0.
static inline tare_file tare_descriptor(int descriptor, uint64_t offset, uint64_t length) {
  const tare_file file = {TARE_FILE_DESCRIPTOR, descriptor, "", offset, length};
  return file;
}

// ---- Contexts ----

typedef enum tare_log_level TARE_ENUM_BASE { TARE_LOG_INFO = 0, TARE_LOG_WARNING = 1 } tare_log_level;

// Called on the thread that called Tare, so from several at once if calls overlap.
typedef void (*tare_log_callback)(void* user, tare_log_level level, const char* message);

typedef enum tare_context_flag {
  // A cache file that does not exist is made only once it is needed, which for a packed model may be never.
  TARE_CREATE_CACHE_ON_DEMAND = 1,
  // A cache file that does not exist is never made. For looking after one.
  TARE_OPEN_EXISTING_CACHE = 2,
} tare_context_flag;

typedef struct tare_context_options {
  size_t struct_size;
  size_t threads;  // the caller's included. Default: one per performance core
  tare_log_callback log;
  void* log_user;            // must live until the context is closed
  tare_file cache;           // a path, or a descriptor open for reading and writing. Default: pack into memory
  bool skip_checksums;       // cached weights are not read until a run needs them, and damage goes unnoticed
  uint64_t cache_max_bytes;  // default: no cap
  uint64_t flags;            // of tare_context_flag
} tare_context_options;

// `options` may be NULL. A cache that cannot be used is no error: weights go to memory, and the log says why.
TARE_API tare_status tare_context_create(const tare_context_options* options, tare_context** context);
// The cache and the threads stay until all the context's sessions are closed too.
TARE_API void tare_context_close(tare_context* context);
// How many threads work on a run, the caller's included. Sessions that run at once take turns with them.
TARE_API size_t tare_context_threads(const tare_context* context);

// For when the system is short of memory. Each session that is not inside a call gives up its working memory and the
// resident pages of its cached weights, and gets them back at its next run. May overlap with calls on sessions.
TARE_API tare_status tare_context_release_memory(tare_context* context);

// ---- The cache file. Sessions run on undisturbed. ----

typedef struct tare_cache_info {
  size_t struct_size;
  uint64_t file_bytes;
  uint64_t entries;
  uint64_t entry_bytes;
  uint64_t synced_bytes;  // how much of the file would outlast a power loss
  const char* path;       // of the file in use, or empty if that is a descriptor. It lives as long as the context
} tare_cache_info;

typedef void (*tare_damage_callback)(void* user, const char* description);

TARE_API tare_status tare_cache_describe(tare_context* context, tare_cache_info* info);
// The same, and tells `on_damage` of each fault that it finds, which is no failure. It finds those in weights only with
// `read_entries`.
TARE_API tare_status tare_cache_inspect(tare_context* context, bool read_entries, tare_cache_info* info,
                                        tare_damage_callback on_damage, void* user);
// Reads every entry. Damage is a TARE_IO_ERROR that lists it. Loads repair what they use, and pruning drops the rest.
TARE_API tare_status tare_cache_verify(tare_context* context);
// Drops damaged and outdated entries, then the least recently used down to `max_bytes`, unless that is 0.
// This and clearing need a cache that was given as a path.
TARE_API tare_status tare_cache_prune(tare_context* context, uint64_t max_bytes);
TARE_API tare_status tare_cache_clear(tare_context* context);

// ---- Models ----

// Reads no weights. `data_files` are the .ptd files of a .pte, if it has any. If a file is written to afterwards,
// opening a session that reads it is a TARE_IO_ERROR.
TARE_API tare_status tare_model_open(tare_file file, const tare_file* data_files, size_t data_file_count,
                                     tare_model** model);
// Sessions keep nothing of their model, so close it once they are open.
TARE_API void tare_model_close(tare_model* model);
// The name of a method, or NULL past the last.
TARE_API const char* tare_model_method(const tare_model* model, size_t index);

typedef struct tare_model_info {
  size_t struct_size;
  bool has_tokenizer;
  // Of the model and its data files. For a packed model, of those that it was made from.
  size_t source_files;
  uint64_t source_bytes;
  // NULL unless the model is packed, and then the CPU family. It is empty if the file only bundles a program with its
  // data files. It lives as long as the model.
  const char* packed_target;
  uint64_t packed_entries;
  uint64_t packed_entry_bytes;
  uint64_t device_cache_bytes;  // about how much a CPU of that family must still cache
} tare_model_info;

TARE_API tare_status tare_model_describe(const tare_model* model, tare_model_info* info);

// ---- Sessions ----

typedef enum tare_engine TARE_ENUM_BASE {
  TARE_ENGINE_AUTO = 0,
  TARE_ENGINE_XNNPACK = 1,
  TARE_ENGINE_NATIVE = 2,  // Tare's own kernels where it has one, and XNNPACK elsewhere
} tare_engine;

// Told how many of a method's bytes that need packing are done: first 0, and 0 of 0 if it is warm. Calls come one at a
// time, from any thread. Returning false cancels the load; what was cached by then stays cached.
typedef bool (*tare_progress_callback)(void* user, uint64_t done_bytes, uint64_t total_bytes);

typedef struct tare_session_options {
  size_t struct_size;
  const char* method;  // default: "forward", or else the only one
  tare_engine engine;
  bool profile;            // time each node, at some cost in speed
  uint64_t max_run_bytes;  // shapes that would need more working memory are refused. Default: 16 GiB
  tare_progress_callback progress;
  void* progress_user;
} tare_session_options;

// Packs the weights that the cache lacks. `options` may be NULL.
TARE_API tare_status tare_session_open(tare_context* context, const tare_model* model,
                                       const tare_session_options* options, tare_session** session);
TARE_API void tare_session_close(tare_session* session);

// Packs and syncs now, so that sessions with these options open warm later. With no method named, it takes each in
// turn. Fails if the cache file did not take every weight.
TARE_API tare_status tare_cache_fill(tare_context* context, const tare_model* model,
                                     const tare_session_options* options);

// ---- Options as text, under the names that the command, the environment and ExecuTorch use: see docs/options.md ----

typedef struct tare_option_info {
  const char* name;   // of a field of tare_context_options or tare_session_options
  const char* value;  // "PATH", "SIZE", "N" or "NAME". NULL for a switch, which takes "true" or "false"
  const char* help;
} tare_option_info;

// NULL past the last.
TARE_API const tare_option_info* tare_option(size_t index);
// Sets that field of whichever struct has it, as in ("cache_max_bytes", "500M"). A path is borrowed, not copied.
TARE_API tare_status tare_set_option(tare_context_options* context, tare_session_options* session, const char* name,
                                     const char* value);
// The same for each variable such as TARE_CACHE_MAX_BYTES that is set and not empty. No other call reads them.
TARE_API tare_status tare_set_options_from_environment(tare_context_options* context, tare_session_options* session);

// ---- Packed models: files that are their own cache, and open like any other model ----

typedef struct tare_pack_options {
  size_t struct_size;
  const char* target;  // a CPU family, such as "neon_dot". Default: this CPU's
  tare_engine engine;  // that sessions will ask for
  // Told how much of the work is done: first 0, and in the end all. Returning false cancels it.
  tare_progress_callback progress;
  void* progress_user;
} tare_pack_options;

// The name of a target, or NULL past the last.
TARE_API const char* tare_pack_target(size_t index);
// Writes the model, with its data files, as one packed file: an ExecuTorch program if `path` ends in ".pte". The file
// is whole and synced on success, so the source may then be deleted. Until it is, `path` is left as it was.
// Uses as many threads as the context has, up to 8, and not its cache. `options` may be NULL.
TARE_API tare_status tare_model_pack(tare_context* context, const tare_model* model, const char* path,
                                     const tare_pack_options* options);
// Writes the files that a packed model was made from: the model, and then each data file. One path that does not end
// in ".pte" gets all of them in one file. Of the options, it heeds only the progress.
TARE_API tare_status tare_model_unpack(tare_context* context, const tare_model* model, const char* const* paths,
                                       size_t path_count, const tare_pack_options* options);
// Reads all of a packed model, and fails with TARE_BAD_MODEL if a byte has changed. Of another model, it checks the
// weights that have a digest.
TARE_API tare_status tare_model_verify(tare_context* context, const tare_model* model);

// ---- Tensors and runs ----

typedef enum tare_type TARE_ENUM_BASE {
  TARE_FP32 = 0,
  TARE_FP16 = 1,
  TARE_BF16 = 2,
  TARE_INT32 = 3,
  TARE_INT64 = 4,
  // real = (stored - zero_point) * scale
  TARE_QINT8 = 5,
  TARE_QUINT8 = 6,
  TARE_QINT32 = 7,
  // Constants with an fp32 scale per channel. Four-bit elements are stored plus 8, the even one in the low nibble.
  TARE_QC8 = 8,
  TARE_QC32 = 9,
  TARE_QC4 = 10,
  TARE_QB4 = 11,  // [N, K] constants with a bf16 scale per group along K
  TARE_QD8 = 12,  // quantized at run time, between a "convert" node and its consumers
  // As qb4, in four bits or eight, with fp16 scales of either sign. XNNPACK cannot run them.
  TARE_QH4 = 13,
  TARE_QB8 = 14,
  // Only in ExecuTorch programs.
  TARE_BOOL = 15,  // a byte, 0 or 1
  TARE_FP64 = 16,
  TARE_INT16 = 17,
  // From here on, the other formats that imported weights keep, such as Q4_K's. Only a profile shows them.
  TARE_FIRST_GGUF_FORMAT = 18,
} tare_type;

// Such as "fp32" or "qb4". NULL if there is no such type.
TARE_API const char* tare_type_name(tare_type type);

#define TARE_MAX_RANK 6

typedef struct tare_shape {
  size_t rank;
  size_t dims[TARE_MAX_RANK];  // outermost first
} tare_shape;

// An input or an output.
typedef struct tare_port {
  tare_type type;
  uint32_t dynamic_axes;  // of an input. Bit i: axis i may be shorter than in `max_shape`
  tare_shape max_shape;
  tare_shape shape;      // for the next run; at first `max_shape`
  tare_shape dim_order;  // the axes as they lie in the buffer: 0, 1, 2, ... unless the model is channels-last
  size_t bytes;          // at `shape`
  float scale;
  int32_t zero_point;
} tare_port;

// NULL past the last.
TARE_API const tare_port* tare_session_input(const tare_session* session, size_t index);
TARE_API const tare_port* tare_session_output(const tare_session* session, size_t index);
// An input as the model declares it, without loading a weight. `method` is as for a session. Past the last input,
// `port` is set to NULL.
TARE_API tare_status tare_model_input(const tare_model* model, const char* method, size_t index,
                                      const tare_port** port);

// Sets the shapes of all inputs, and with them those of the outputs. A refusal leaves them as they were.
TARE_API tare_status tare_session_resize(tare_session* session, const tare_shape* shapes, size_t count);

typedef struct tare_input {
  const void* data;
  size_t size;
} tare_input;

typedef struct tare_output {
  void* data;
  size_t size;
} tare_output;

// Each buffer holds at least its port's `bytes`, and needs no alignment or padding. Outputs overlap no other buffer.
TARE_API tare_status tare_session_run(tare_session* session, const tare_input* inputs, size_t input_count,
                                      const tare_output* outputs, size_t output_count);

// From now on, `progress` is told how many of a run's steps are done, before each, on the caller's thread. Returning
// false ends the run with TARE_CANCELLED, and may leave the state half written. NULL turns it off.
TARE_API void tare_session_watch_runs(tare_session* session, tare_progress_callback progress, void* user);

// The buffers that a method keeps from one run to the next, such as a KV cache.
typedef struct tare_state_info {
  size_t buffers;
  uint64_t max_bytes;  // they take memory only as they are written
  bool positional;     // each is only written at indices, so a run may go back to an earlier position
} tare_state_info;

TARE_API const tare_state_info* tare_session_state(const tare_session* session);
// Puts the state back as it was when the session was opened.
TARE_API tare_status tare_session_reset(tare_session* session);
// The most memory that the state takes on the way to that many tokens.
TARE_API uint64_t tare_session_state_bytes(const tare_session* session, size_t tokens);
// For an imported language model whose next runs bring it to `length` tokens, of which it has run the first `shared`.
// Returns the position to run from: `shared`, or less if the model no longer keeps what that needs.
TARE_API size_t tare_session_plan_sequence(tare_session* session, size_t shared, size_t length);

// Writes the state, with a note of the caller's such as the tokens that it stands for. The file appears whole or not at
// all, and replaces only another saved state.
TARE_API tare_status tare_session_save_state(tare_session* session, const char* path, tare_input note);
// A file that is damaged, or was saved with other weights or kernels, is a TARE_BAD_MODEL. After a failure the state is
// as it was, or reset. The note, if it is wanted and intact, is given even then, and lasts until the next such call.
TARE_API tare_status tare_session_restore_state(tare_session* session, const char* path, tare_input* note);

// What opening a session took.
typedef struct tare_stats {
  uint64_t hits;
  uint64_t misses;
  uint64_t mapped_bytes;       // of weights that are file pages
  uint64_t heap_bytes;         // of weights that are process memory
  uint64_t source_bytes_read;  // from the model, to hash or to pack
  uint64_t source_bytes_held;  // when loading ended
  uint64_t peak_source_bytes;  // in memory at once
  uint64_t load_nanoseconds;
  const char* fallback_reason;  // why the cache file did not serve every weight, or NULL
  uint64_t hashed_bytes;        // the part of `source_bytes_read` that even a warm load reads, for want of a digest
  uint64_t named_bytes_read;    // the part that is ExecuTorch's named data
} tare_stats;

// Where a constant ended up. It has a row for each cache entry that it went into.
typedef struct tare_audit_row {
  const char* constant;
  uint64_t bytes;
  uint64_t bytes_read;
  uint64_t bytes_held;
  uint64_t released_after;  // how many entries this load had stored when it let go of the source
  const char* entry_key;    // these two are empty if the constant is not used
  const char* entry_kind;
  uint64_t entry_bytes;
  bool hit;
  bool mapped;
  bool in_model;          // the entry is a packed model's own
  size_t constant_index;  // equal in the rows of one constant, since names may repeat
} tare_audit_row;

typedef struct tare_node_count {
  const char* name;    // such as "linear qb4", or "rms_norm, from its parts"
  const char* engine;  // empty for a fusion
  size_t count;
} tare_node_count;

// What compiling made of a method.
typedef struct tare_graph_info {
  size_t nodes_read;
  size_t nodes;  // after simplifying and fusing
  size_t steps;  // of a run; each is one or more nodes on one engine
  size_t folded_constants;
  size_t states_in_place;      // how many of the state's buffers a run updates without a copy
  size_t context_limit;        // of an imported language model, in tokens; otherwise 0
  const char* native_kernels;  // the kernel set of this CPU, such as "neon_i8mm"
  const tare_node_count* operators;
  size_t operator_count;
  const tare_node_count* fusions;
  size_t fusion_count;
} tare_graph_info;

typedef struct tare_operand {
  tare_type type;
  tare_shape shape;  // in memory order
} tare_operand;

// A node's part in the last run. A dynamic quantization is timed together with its consumers.
typedef struct tare_timing {
  const char* nodes;  // such as "node 3 (linear)"
  const char* engine;
  uint64_t nanoseconds;
  const char* kind;            // the operator, such as "linear"
  uint64_t start_nanoseconds;  // the time of the nodes before it
  const tare_operand* inputs;  // with the weights. The next run writes over these shapes
  size_t input_count;
  const tare_operand* outputs;
  size_t output_count;
} tare_timing;

// The timings of one kind, added up. Kinds are listed in the order in which they first run.
typedef struct tare_kind_timing {
  const char* kind;
  size_t count;
  uint64_t nanoseconds;
} tare_kind_timing;

TARE_API const tare_stats* tare_session_stats(const tare_session* session);
TARE_API tare_status tare_session_describe_graph(const tare_session* session, const tare_graph_info** info);
// NULL past the last. Only a session opened with `profile` has timings.
TARE_API const tare_audit_row* tare_session_audit(const tare_session* session, size_t index);
TARE_API const tare_timing* tare_session_timing(const tare_session* session, size_t index);
TARE_API const tare_kind_timing* tare_session_kind_timing(const tare_session* session, size_t index);
// From now on the timings are sums, over the runs since the latest such call. Shapes stay the last run's.
TARE_API void tare_session_sum_timings(tare_session* session);

// ---- Building models. A mistake does not stop the calls that follow: ending the method reports the first. ----

typedef uint32_t tare_value;  // a tensor of the method being built

typedef struct tare_tensor {
  size_t struct_size;
  tare_type type;
  uint32_t dynamic_axes;  // of an input. Bit i: axis i may be shorter than in `shape`
  tare_shape shape;
  float scale;  // these two for qint8, quint8 and qint32
  int32_t zero_point;
  uint32_t channel_axis;  // qc8, qc32, qc4
  uint32_t group_size;    // qb4, qh4, qb8. For qd8, 32 asks for a scale per group, and 0 for one per row
  uint32_t row_rank;      // qd8: how many trailing axes share a scale. Default 1; a convolution needs 3
  const char* name;       // the rest is for constants, and is copied
  tare_input data;
  tare_input scales;
} tare_tensor;

// Each pair is height, then width. In a size, a stride or a dilation, 0 means 1.
typedef struct tare_window {
  uint32_t size[2];
  uint32_t stride[2];
  uint32_t dilation[2];
  uint32_t pad_before[2];
  uint32_t pad_after[2];
} tare_window;

// docs/api.md lists the operators, with their inputs and the fields that each reads. Images are NHWC.
typedef struct tare_node {
  size_t struct_size;
  const char* op;  // such as "linear"
  const tare_value* inputs;
  size_t input_count;
  const tare_tensor* output;  // its type and quantization. Default: the first input's, or fp32 if that is qd8
  bool clamp;                 // the output, to [min, max]
  bool transposed;
  bool keep_dims;
  bool align_corners;
  bool normalize;
  float min;
  float max;
  float slope;
  float fill;
  uint32_t axis;
  uint32_t groups;
  uint32_t output_padding[2];
  tare_window window;
  tare_shape shape;
  tare_shape order;
  tare_shape before;
  tare_shape after;
  float epsilon;
  uint32_t head_size;
  uint32_t capacity;
  uint32_t experts_per_token;
} tare_node;

TARE_API tare_status tare_builder_create(tare_builder** builder);
TARE_API void tare_builder_close(tare_builder* builder);

TARE_API tare_value tare_builder_input(tare_builder* builder, const tare_tensor* tensor);
TARE_API tare_value tare_builder_constant(tare_builder* builder, const tare_tensor* tensor);
// Returns the node's output. A second output is the value after it.
TARE_API tare_value tare_builder_node(tare_builder* builder, const tare_node* node);
// Makes a method, under a new name, of what was added since the last one. Whether that succeeds or not, the next
// starts empty.
TARE_API tare_status tare_builder_end_method(tare_builder* builder, const char* name, const tare_value* outputs,
                                             size_t output_count);
// Writes the methods as a .tare file, which appears whole or not at all. Equal constants are stored once.
TARE_API tare_status tare_builder_save(const tare_builder* builder, const char* path);

// NOLINTEND(readability-identifier-naming)

#ifdef __cplusplus
}
#endif

#undef TARE_ENUM_BASE

#endif  // TARE_TARE_H_
