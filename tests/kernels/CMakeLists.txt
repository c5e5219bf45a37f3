tare_test(kernels_test
  SOURCES decoder_kernels_test.cc kernel_test.cc logits_test.cc matmul_test.cc pack_and_quantize_test.cc
          paged_attention_test.cc per_block_test.cc reference.cc tiled_attention_test.cc
  LINKS tare_backend tare_pthreadpool)
set_tests_properties(kernels_test PROPERTIES COST 1000)  # it takes longest, so CTest should start it first
# The reference rounds after every operation, on every architecture.
target_compile_options(kernels_test PRIVATE -ffp-contract=off)

# The x86 sets that few machines have are compiled a second time, with SIMDe standing in for all beyond AVX2. Under
# sanitizers that would take minutes, for templates that the other sets share.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$" AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
  find_path(SIMDE_INCLUDE_DIR simde/x86/avx512/dpbusd.h REQUIRED)
  set(emulated "${PROJECT_SOURCE_DIR}/kernels/avx_vnni.cc" "${PROJECT_SOURCE_DIR}/kernels/avx512_vnni.cc")
  set_source_files_properties(${emulated} PROPERTIES COMPILE_OPTIONS
    "-O1;-mavx2;-mfma;-mf16c;-Wno-psabi;-include;${CMAKE_CURRENT_SOURCE_DIR}/simde_aliases.h")
  target_sources(kernels_test PRIVATE ${emulated})
  target_include_directories(kernels_test SYSTEM PRIVATE "${SIMDE_INCLUDE_DIR}")
  target_compile_definitions(kernels_test PRIVATE TARE_EMULATED_X86_SETS)
endif()
