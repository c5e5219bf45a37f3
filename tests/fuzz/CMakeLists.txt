tare_library(tare_fuzz_targets SOURCES cache_target.cc model_targets.cc targets.cc LINKS tare_test_layers)
tare_test(corpus_test SOURCES corpus_test.cc LINKS tare_fuzz_targets tare_test_support tare_pthreadpool)

# Links only under Clang; see scripts/fuzz.
tare_program(tare_fuzzer SOURCES fuzzer.cc LINKS tare_fuzz_targets tare_pthreadpool)
target_link_options(tare_fuzzer PRIVATE -fsanitize=fuzzer)
