tare_test(executorch_test SOURCES backend_test.cc packed_test.cc LINKS tare_executorch_runner tare_test_support
          "${TARE_EXECUTORCH_ROOT}/lib/libexecutorch_etdump.so")
target_compile_definitions(executorch_test PRIVATE
                           TARE_STOCK_LIBRARY="${TARE_EXECUTORCH_ROOT}/lib/libexecutorch_backend_xnnpack.so")
add_dependencies(executorch_test tare-executorch)

add_test(NAME executorch_cases_read COMMAND tare-executorch test "${PROJECT_SOURCE_DIR}/tests/cases")
add_test(NAME executorch_cases_mapped COMMAND tare-executorch --mmap test "${PROJECT_SOURCE_DIR}/tests/cases")
# Their layers repeat payloads, which then share a delegate.
set(programs bert gpt2 swin t5)
list(TRANSFORM programs PREPEND "${PROJECT_SOURCE_DIR}/tests/programs/")
add_test(NAME executorch_programs COMMAND tare-executorch test ${programs})
add_test(NAME executorch_packed
         COMMAND tare-executorch --mmap test --packed "${PROJECT_SOURCE_DIR}/tests/cases" "${PROJECT_SOURCE_DIR}/tests/programs")
