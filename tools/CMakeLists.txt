tare_library(tare_tools
  SOURCES cases/case.cc cases/harness.cc cases/poison.cc cli/report.cc measure/child.cc measure/measure.cc
          tensors/made_up.cc
          tensors/array.cc tensors/files.cc tensors/npy.cc tensors/run_arrays.cc
  LINKS tare_runtime)
target_include_directories(tare_tools SYSTEM PUBLIC "${TARE_CLI11_INCLUDE}" "${TARE_JSON_INCLUDE}")

tare_program(tare_command
  SOURCES cli/bench.cc cli/cache.cc cli/inspect.cc cli/loader.cc cli/main.cc cli/run.cc cli/test.cc
  LINKS tare_tools tare_pthreadpool)
set_target_properties(tare_command PROPERTIES OUTPUT_NAME tare)
target_compile_definitions(tare_command PRIVATE TARE_VERSION="${PROJECT_VERSION}")
# It parses arguments and prints; the work is in the libraries.
target_compile_options(tare_command PRIVATE -O1)

if(TARE_EXECUTORCH_ROOT)
  add_subdirectory(executorch)
endif()
