tare_library(tare_fuzz_targets SOURCES cache_target.cc model_targets.cc targets.cc LINKS tare_test_layers)
if(TARE_BUILD_TEXT)
  target_sources(tare_fuzz_targets PRIVATE chat_targets.cc language_targets.cc)
  target_link_libraries(tare_fuzz_targets PUBLIC tare_import_core tare_text_core)
  target_sources(tare_fuzz_targets INTERFACE $<TARGET_OBJECTS:tare_api> $<TARGET_OBJECTS:tare_text_api>)
  target_compile_definitions(tare_fuzz_targets PRIVATE TARE_BUILD_TEXT $<$<BOOL:${TARE_XGRAMMAR_ROOT}>:TARE_HAS_XGRAMMAR>)
endif()
tare_test(corpus_test SOURCES corpus_test.cc LINKS tare_fuzz_targets tare_test_support tare_pthreadpool)

# Links only under Clang; see scripts/fuzz.
tare_program(tare_fuzzer SOURCES fuzzer.cc LINKS tare_fuzz_targets tare_pthreadpool)
target_link_options(tare_fuzzer PRIVATE -fsanitize=fuzzer)
