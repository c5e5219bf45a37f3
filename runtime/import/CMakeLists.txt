# libtare_import: the importer, with all of libtare_text, or of libtare if there is no text library.
tare_library(tare_import_core
  SOURCES bit_allocation.cc checkpoint.cc decoder_blocks.cc decoder_graph.cc encodings.cc family.cc fitted_blocks.cc
          gguf.cc gguf_architecture.cc gguf_checkpoint.cc gguf_vocabulary.cc hf_checkpoint.cc hf_config.cc import.cc
          imported_file.cc quantize.cc rope.cc safetensors.cc tensor.cc tensor_converter.cc weights.cc
          families/gemma3.cc families/lfm2.cc families/llama.cc families/mistral.cc families/phi3.cc families/qwen.cc
          families/smollm3.cc
  LINKS tare_huggingface tare_runtime)
# The same checkpoint gives the same file on every machine.
target_compile_options(tare_import_core PRIVATE -ffp-contract=off)
tare_keep_sources_fast(tare_import_core encodings fitted_blocks quantize tensor tensor_converter)

add_library(tare_import_api OBJECT api.cc)
tare_configure(tare_import_api)
target_link_libraries(tare_import_api PRIVATE tare_import_core)

set(objects tare_api tare_import_api)
set(links tare_import_core)
if(TARE_BUILD_TEXT)
  list(APPEND objects tare_text_api)
  list(APPEND links tare_text_core)
endif()
tare_public_libraries(tare_import OBJECTS ${objects} LINKS ${links} tare_pthreadpool)
set_target_properties(tare_import_static PROPERTIES EXPORT_NAME import)
set_target_properties(tare_import_shared PROPERTIES EXPORT_NAME import_shared)
add_library(tare::import ALIAS tare_import_static)
add_library(tare::import_shared ALIAS tare_import_shared)
