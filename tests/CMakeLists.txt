# Without GoogleTest, so that benchmarks and fuzzers can use it.
tare_library(tare_test_layers SOURCES support/layers.cc support/transformers.cc support/watched_file_system.cc
             LINKS tare_tools)
target_compile_definitions(tare_test_layers PUBLIC TARE_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
# The float64 reference quantizes as the kernels do, rounding after every operation.
target_compile_options(tare_test_layers PRIVATE -ffp-contract=off)

tare_library(tare_test_support SOURCES support/running.cc LINKS tare_test_layers GTest::gmock)

tare_test(backend_test
  SOURCES backend/base_test.cc backend/compile_test.cc backend/executable_test.cc backend/linear_test.cc
          backend/operator_test.cc backend/decoder_test.cc backend/overread_test.cc
  LINKS tare_test_support tare_pthreadpool)
tare_test(compiler_test SOURCES backend/fusion_test.cc backend/program_test.cc backend/size_test.cc
          backend/convolution_test.cc backend/structure_test.cc LINKS tare_test_support tare_pthreadpool)
tare_test(arena_test SOURCES backend/arena_test.cc LINKS tare_test_support tare_pthreadpool)
tare_test(allocation_test SOURCES backend/allocation_test.cc LINKS tare_test_support tare_pthreadpool)
tare_test(formats_test
  SOURCES formats/executorch_format_test.cc formats/partial_file_test.cc formats/payload_writer.cc
          formats/tare_file_test.cc formats/versions_test.cc packed/loading_test.cc packed/writing_test.cc
  LINKS tare_test_support tare_pthreadpool)
tare_test(import_test SOURCES import/quantize_test.cc LINKS tare_import_core tare_test_support tare_pthreadpool)
tare_test(cache_test
  SOURCES cache/fault_test.cc cache/fork_test.cc cache/host_test.cc cache/lifetime_test.cc cache/power_loss_test.cc
          cache/process_test.cc cache/room_test.cc
  LINKS tare_test_support tare_pthreadpool)
tare_test(thread_test
  SOURCES cache/pool_test.cc cache/read_ahead_test.cc cache/thread_test.cc threads/loops_test.cc
          threads/worker_pool_test.cc
  LINKS tare_test_support tare_pthreadpool)

if(TARGET tare_command)
  add_test(NAME cases COMMAND tare_command test "${CMAKE_CURRENT_SOURCE_DIR}/cases")
  add_test(NAME programs COMMAND tare_command test "${CMAKE_CURRENT_SOURCE_DIR}/programs")
  set_tests_properties(programs PROPERTIES FAIL_REGULAR_EXPRESSION " [1-9][0-9]* skipped")
  # An emulator and the thread sanitizer would take long, and have formats_test.
  if(NOT CMAKE_CROSSCOMPILING AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
    set(folders "${CMAKE_CURRENT_SOURCE_DIR}/cases" "${CMAKE_CURRENT_SOURCE_DIR}/programs")
    add_test(NAME packed_cases COMMAND tare_command test --packed ${folders})
    add_test(NAME cases_packed_for_phones COMMAND tare_command test --packed --target neon_i8mm --engine native ${folders})
  endif()
  add_dependencies(tests tare_command)
endif()
if(TARGET tare-executorch)
  add_subdirectory(executorch)
endif()
if(TARGET tare_jar)
  add_subdirectory(java)
endif()
add_dependencies(tests tare_example_c tare_example_cpp)
if(TARE_BUILD_TEXT)
  add_dependencies(tests tare_example_chat tare_example_tool tare_example_import)
  tare_test(text_test SOURCES text/decimal_test.cc text/sampler_test.cc
            LINKS tare_text_core tare_test_support tare_pthreadpool)
endif()
add_subdirectory(fuzz)
add_subdirectory(kernels)
add_subdirectory(runtime)
