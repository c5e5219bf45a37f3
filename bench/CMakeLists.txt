find_package(benchmark REQUIRED)

tare_program(kernels_bench
  SOURCES kernels/linear_bench.cc "${PROJECT_SOURCE_DIR}/tests/kernels/reference.cc"
  LINKS tare_native_linear tare_pthreadpool benchmark::benchmark)
# The reference rounds after every operation, on every architecture.
target_compile_options(kernels_bench PRIVATE -ffp-contract=off)

tare_program(load_bench SOURCES load/load_bench.cc LINKS tare_test_layers tare_pthreadpool benchmark::benchmark)

if(TARE_BUILD_TEXT)
  tare_program(chat_bench SOURCES chat/chat_bench.cc LINKS tare_api tare_text_api tare_text_core tare_tools tare_pthreadpool)
endif()
