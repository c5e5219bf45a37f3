tare_library(tare_kernels SOURCES columns.cc kernels.cc portable.cc read_back.cc targets.cc unpack.cc
             LINKS tare_cpuinfo)
tare_keep_target_fast(tare_kernels)
# The quantizer must round after every operation, as XNNPACK's does. Kernels fuse where they say so.
target_compile_options(tare_kernels PRIVATE -ffp-contract=off)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
  target_compile_definitions(tare_kernels PRIVATE TARE_KERNELS_INSTRUMENTED)
endif()
set_target_properties(tare_kernels PROPERTIES UNITY_BUILD OFF)

# tare_kernel_set(FILE FLAG...): only this file may use those instructions.
function(tare_kernel_set file)
  target_sources(tare_kernels PRIVATE ${file})
  set_source_files_properties(${file} PROPERTIES COMPILE_OPTIONS "${ARGN}")
endfunction()

if(TARE_ARCHITECTURE STREQUAL "x86_64")
  target_compile_definitions(tare_kernels PRIVATE TARE_KERNELS_X86_64)
  set(avx2 -mavx2 -mfma -mf16c)
  tare_kernel_set(avx2.cc ${avx2})
  tare_kernel_set(avx_vnni.cc ${avx2} -mavxvnni)
  tare_kernel_set(avx512_vnni.cc ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni)
elseif(TARE_ARCHITECTURE STREQUAL "arm64")
  target_compile_definitions(tare_kernels PRIVATE TARE_KERNELS_ARM64)
  # GCC's early scheduling pass hoists a whole block's loads, and then spills them.
  set(keep_order $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
  tare_kernel_set(neon_dot.cc -march=armv8.2-a+dotprod ${keep_order})
  tare_kernel_set(neon_i8mm.cc -march=armv8.2-a+dotprod+i8mm ${keep_order})
endif()
