add_subdirectory(engines/native)
add_subdirectory(threads)

tare_find_headers(TARE_XXHASH_INCLUDE xxhash.h libxxhash-dev)

tare_library(tare_backend
  SOURCES
    base/block.cc base/cpu.cc base/cpu_probe.cc base/descriptor.cc base/digest.cc
    base/posix_file_system.cc base/sha256.cc base/text.cc
    cache/cache_file.cc cache/cache_file_compaction.cc cache/cache_file_read_ahead.cc cache/cache_file_upkeep.cc
    cache/catalog.cc cache/debouncer.cc cache/eviction.cc cache/format.cc cache/live_entries.cc
    cache/process_cache.cc cache/replacement.cc cache/use_log.cc cache/weight_cache.cc
    compiler/arena.cc compiler/audit.cc compiler/cache_fill.cc compiler/choose.cc compiler/compile.cc
    compiler/executable.cc compiler/fold.cc compiler/identify.cc compiler/keys.cc compiler/plan.cc
    compiler/source_tracker.cc compiler/speedups.cc compiler/state.cc compiler/state_file.cc
    engines/native/batch_matmul.cc engines/native/cached_attention.cc engines/native/copies.cc engines/native/dense.cc
    engines/native/elementwise.cc engines/native/engine.cc engines/native/experts.cc engines/native/gather.cc
    engines/native/kv_cache.cc engines/native/length_switch.cc engines/native/linear.cc engines/native/matrix.cc
    engines/native/positions.cc engines/native/reductions.cc engines/native/row_chain.cc engines/native/short_conv.cc
    engines/native/static_int8.cc engines/native/tiled_attention.cc engines/weight_sources.cc
    formats/aten/call.cc formats/aten/convolutions.cc formats/aten/indexing.cc formats/aten/llama.cc
    formats/aten/pointwise.cc formats/aten/quantized.cc formats/aten/reductions.cc formats/aten/scalars.cc
    formats/aten/resampling.cc formats/aten/views.cc
    formats/method_values.cc formats/model_bytes.cc formats/model_file.cc formats/named_data.cc
    formats/payload_nodes.cc formats/payload_reader.cc formats/program.cc formats/program_reader.cc
    formats/partial_file.cc formats/tare_reader.cc formats/tare_tables.cc formats/tare_writer.cc formats/versions.cc
    graph/builder.cc graph/constant.cc graph/data_type.cc graph/editor.cc graph/elements.cc graph/expression.cc
    graph/extent_rules.cc graph/layout.cc graph/node_rules.cc graph/op.cc graph/shape.cc graph/shape_rules.cc
    graph/size.cc graph/structure.cc graph/tracing.cc graph/transformer_rules.cc graph/type_rules.cc
    graph/validate.cc
    packed/body_writer.cc packed/pack.cc packed/packed_file.cc packed/packed_table.cc packed/packing_plan.cc
    packed/restored_source.cc packed/stored_layout.cc packed/verify.cc packed/wrapper_program.cc
    passes/fuse.cc passes/fuse_activations.cc passes/fuse_attention.cc passes/fuse_norms.cc passes/fuse_rope.cc
    passes/simplify.cc passes/widen_arithmetic.cc
  LINKS tare_native_linear tare_schema tare_cpuinfo Threads::Threads)
target_include_directories(tare_backend SYSTEM PRIVATE "${TARE_XXHASH_INCLUDE}")
target_compile_definitions(tare_backend PRIVATE _FILE_OFFSET_BITS=64)
# Each row runs a few times in a load, and there are hundreds.
tare_split_sources(tare_aten_tables tare_backend "formats/aten/.*")
target_compile_options(tare_aten_tables PRIVATE $<$<CONFIG:Release>:-Os>)

if(TARE_LINEAR_ONLY)
  set_source_files_properties(compiler/choose.cc PROPERTIES COMPILE_DEFINITIONS TARE_LINEAR_ONLY)
  # The rest is built for size, but checksums are much of a warm launch.
  set_source_files_properties(base/digest.cc base/sha256.cc PROPERTIES COMPILE_OPTIONS -O2)
else()
  target_sources(tare_backend PRIVATE
    engines/xnnpack/engine.cc engines/xnnpack/legalize.cc engines/xnnpack/nodes.cc engines/xnnpack/overreads.cc
    engines/xnnpack/packing.cc engines/xnnpack/provider.cc engines/xnnpack/step.cc engines/xnnpack/stored_weights.cc
    engines/xnnpack/subgraph.cc)
  target_link_libraries(tare_backend PUBLIC tare_xnnpack)
  tare_add_xnnpack_build_id(tare_backend)
endif()

if(TARE_ARCHITECTURE STREQUAL "x86_64")
  target_sources(tare_backend PRIVATE base/sha256_x86.cc base/xxh3_avx2.cc)
  set_source_files_properties(base/sha256_x86.cc PROPERTIES COMPILE_OPTIONS "-msha;-mssse3")
  set_source_files_properties(base/xxh3_avx2.cc PROPERTIES COMPILE_OPTIONS -mavx2)
elseif(TARE_ARCHITECTURE STREQUAL "arm64")
  target_sources(tare_backend PRIVATE base/sha256_arm.cc)
  set_source_files_properties(base/sha256_arm.cc PROPERTIES COMPILE_OPTIONS -march=armv8-a+crypto)
endif()

# What each run goes through, and what loops over the weights.
tare_keep_sources_fast(tare_backend
  "base/(digest|sha256.*)" "compiler/(arena|executable|state)" "engines/native/.*" engines/weight_sources
  "engines/xnnpack/(packing|step)" "graph/(elements|layout|shape)" packed/stored_layout)
