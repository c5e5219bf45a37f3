tare_library(tare_process SOURCES process/cancel_on_signal.cc process/signal_cleanup.cc process/streams.cc
             LINKS tare_backend)

tare_library(tare_tools
  SOURCES cases/case.cc cases/guarded_buffer.cc cases/harness.cc cases/poison.cc cases/run_arrays.cc cli/report.cc
          measure/child.cc measure/measure.cc tensors/array.cc tensors/files.cc tensors/made_up.cc tensors/npy.cc
          tensors/ports.cc
  LINKS tare_runtime tare_process)
target_include_directories(tare_tools SYSTEM PUBLIC "${TARE_CLI11_INCLUDE}" "${TARE_JSON_INCLUDE}")

tare_program(tare_command
  SOURCES cli/app.cc cli/bench.cc cli/bench_inputs.cc cli/cache.cc cli/import.cc cli/inspect.cc cli/inspect_text.cc
          cli/pack.cc cli/profile.cc cli/run.cc cli/scratch_cache.cc cases/test_command.cc
          cli/generate_flags.cc cli/main.cc cli/option_flags.cc cli/usage.cc
  LINKS tare_api tare_import_api tare_tools tare_import_core tare_pthreadpool)
if(TARE_BUILD_TEXT)
  target_sources(tare_command PRIVATE cli/chat.cc cli/generate.cc cli/language_bench.cc cli/language_model.cc
                 cli/perplexity.cc cli/replier.cc)
  target_link_libraries(tare_command PRIVATE tare_text_api tare_text_core)
else()
  target_sources(tare_command PRIVATE cli/no_language.cc)
endif()
set_target_properties(tare_command PROPERTIES OUTPUT_NAME tare)
target_compile_definitions(tare_command PRIVATE TARE_VERSION="${PROJECT_VERSION}")
# It parses arguments and prints; the work is in the libraries.
target_compile_options(tare_command PRIVATE $<$<CONFIG:Release>:-O1>)

if(TARE_EXECUTORCH_ROOT)
  add_subdirectory(executorch)
endif()
