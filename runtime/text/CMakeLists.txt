# libtare_text: all of libtare, and text generation.
add_subdirectory(../jinja ../jinja)

tare_library(tare_text_core
  SOURCES bpe.cc chat.cc constant_methods.cc decoder.cc forward.cc generate.cc json_argument.cc sampler.cc signature.cc
          pre_tokenizer.cc stop_strings.cc tokenizer.cc unicode.cc
  LINKS tare_runtime tare_huggingface tare_jinja "${TARE_PCRE2_LIBRARY}" "${TARE_UTF8PROC_LIBRARY}")
if(TARE_XGRAMMAR_ROOT)
  target_sources(tare_text_core PRIVATE grammar.cc json_schema.cc)
  target_include_directories(tare_text_core SYSTEM PRIVATE "${TARE_XGRAMMAR_ROOT}/include")
  # XGrammar calls back into grammar.cc, which is linked by then.
  target_link_libraries(tare_text_core PUBLIC "${TARE_XGRAMMAR_ROOT}/lib/libxgrammar.a")
else()
  target_sources(tare_text_core PRIVATE no_grammar.cc)
endif()
target_include_directories(tare_text_core PUBLIC ../include)
target_include_directories(tare_text_core SYSTEM PRIVATE "${TARE_PCRE2_INCLUDE}" "${TARE_UTF8PROC_INCLUDE}")
tare_keep_sources_fast(tare_text_core
  bpe decoder forward generate "(no_)?grammar" pre_tokenizer sampler tokenizer unicode)

add_library(tare_text_api OBJECT api.cc api_tokens.cc)
tare_configure(tare_text_api)
target_link_libraries(tare_text_api PRIVATE tare_text_core)

tare_public_libraries(tare_text OBJECTS tare_api tare_text_api LINKS tare_text_core tare_pthreadpool)
set_target_properties(tare_text_static PROPERTIES EXPORT_NAME text)
set_target_properties(tare_text_shared PROPERTIES EXPORT_NAME text_shared)
add_library(tare::text ALIAS tare_text_static)
add_library(tare::text_shared ALIAS tare_text_shared)
