tare_library(tare_process SOURCES process/signal_cleanup.cc process/streams.cc LINKS tare_backend)

tare_library(tare_tools
  SOURCES cases/case.cc cases/harness.cc cases/poison.cc cli/report.cc measure/child.cc measure/measure.cc
          tensors/guarded_buffer.cc tensors/made_up.cc
          tensors/array.cc tensors/files.cc tensors/npy.cc tensors/run_arrays.cc
  LINKS tare_runtime tare_process)
target_include_directories(tare_tools SYSTEM PUBLIC "${TARE_CLI11_INCLUDE}" "${TARE_JSON_INCLUDE}")

tare_library(tare_import
  SOURCES import/bit_allocation.cc import/checkpoint.cc import/decoder_blocks.cc import/decoder_graph.cc
          import/encodings.cc import/family.cc import/fitted_blocks.cc import/gguf.cc import/gguf_architecture.cc
          import/gguf_checkpoint.cc import/gguf_vocabulary.cc import/hub_checkpoint.cc import/hub_config.cc
          import/import.cc import/imported_file.cc import/quantize.cc import/rope.cc import/safetensors.cc
          import/tensor.cc import/transfer.cc import/weights.cc
          import/families/gemma3.cc import/families/lfm2.cc import/families/llama.cc import/families/mistral.cc
          import/families/phi3.cc import/families/qwen.cc import/families/smollm3.cc
  LINKS tare_hub tare_process)
# The same checkpoint gives the same file on every machine.
target_compile_options(tare_import PRIVATE -ffp-contract=off)

tare_program(tare_command
  SOURCES cli/app.cc cli/bench.cc cli/bench_inputs.cc cli/cache.cc cli/import.cc cli/inspect.cc cli/loader.cc
          cli/generate_flags.cc cli/main.cc cli/pack.cc cli/profile.cc cli/run.cc cli/scratch_cache.cc cli/test.cc
  LINKS tare_api tare_tools tare_import tare_pthreadpool)
target_include_directories(tare_command PRIVATE "${PROJECT_SOURCE_DIR}/runtime/include")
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
target_compile_options(tare_command PRIVATE -O1)

if(TARE_EXECUTORCH_ROOT)
  add_subdirectory(executorch)
endif()
