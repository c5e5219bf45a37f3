add_subdirectory(engines/native)

tare_find_headers(TARE_XXHASH_INCLUDE xxhash.h libxxhash-dev)

tare_library(tare_backend
  SOURCES
    base/block.cc base/cpu.cc base/digest.cc base/posix_file_system.cc base/sha256.cc base/text.cc
    cache/cache_file.cc cache/cache_file_upkeep.cc cache/catalog.cc cache/debouncer.cc cache/eviction.cc
    cache/format.cc cache/replacement.cc cache/use_log.cc cache/weight_cache.cc
    compiler/arena.cc compiler/audit.cc compiler/compile.cc compiler/executable.cc compiler/lower.cc
    compiler/plan.cc compiler/rewriter.cc compiler/source_ledger.cc compiler/stock.cc
    engines/native/attention.cc engines/native/batch_matmul.cc engines/native/engine.cc engines/native/experts.cc
    engines/native/gather.cc engines/native/linear.cc engines/native/matrix.cc engines/native/rowwise.cc
    engines/weight_sources.cc
    formats/model_bytes.cc formats/model_file.cc formats/named_data.cc formats/payload_nodes.cc
    formats/payload_reader.cc formats/program.cc formats/program_reader.cc formats/tare_reader.cc
    formats/tare_tables.cc formats/tare_writer.cc
    graph/builder.cc graph/constant.cc graph/data_type.cc graph/decoder_rules.cc graph/node_rules.cc graph/op.cc
    graph/shape.cc graph/shape_inference.cc graph/validate.cc
  LINKS tare_native_linear tare_schema tare_cpuinfo Threads::Threads)
target_include_directories(tare_backend SYSTEM PRIVATE "${TARE_XXHASH_INCLUDE}")
target_compile_definitions(tare_backend PRIVATE _FILE_OFFSET_BITS=64)

if(TARE_LINEAR_ONLY)
  set_source_files_properties(compiler/compile.cc PROPERTIES COMPILE_DEFINITIONS TARE_LINEAR_ONLY)
  # The rest is built for size, but checksums are much of a warm launch.
  set_source_files_properties(base/digest.cc base/sha256.cc PROPERTIES COMPILE_OPTIONS -O2)
else()
  target_sources(tare_backend PRIVATE
    engines/xnnpack/engine.cc engines/xnnpack/nodes.cc engines/xnnpack/packing.cc engines/xnnpack/provider.cc
    engines/xnnpack/step.cc engines/xnnpack/stored_weights.cc engines/xnnpack/subgraph.cc)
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
