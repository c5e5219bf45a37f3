tare_test(executorch_test SOURCES backend_test.cc options_test.cc packed_test.cc upkeep_test.cc
          LINKS tare_executorch_runner tare_test_support "${TARE_EXECUTORCH_ROOT}/lib/libexecutorch_etdump.so")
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
         COMMAND tare-executorch --mmap test --packed "${PROJECT_SOURCE_DIR}/tests/cases"
                 "${PROJECT_SOURCE_DIR}/tests/programs")

if(NOT TARGET tare_jar)
  return()
endif()

# The route of a Kotlin app, through a stand-in for ExecuTorch's Android build.
set(WHEEL "${TARE_EXECUTORCH_ROOT}")
set(CMAKE_PROJECT_executorch_jni_INCLUDE "${PROJECT_SOURCE_DIR}/runtime/executorch/android.cmake")
add_subdirectory(android)
add_test(NAME executorch_android_adds_tare
         COMMAND "${CMAKE_COMMAND}" -S "${CMAKE_CURRENT_SOURCE_DIR}/android" -B android_alone -G "${CMAKE_GENERATOR}"
                 "-DWHEEL=${WHEEL}" "-DTARE_XNNPACK_ROOT=${TARE_XNNPACK_FOLDER}"
                 "-DCMAKE_PROJECT_executorch_jni_INCLUDE=${CMAKE_PROJECT_executorch_jni_INCLUDE}")

find_package(Java REQUIRED COMPONENTS Development Runtime)
include(UseJava)
find_jar(TARE_JUNIT junit4)
set(CMAKE_JAVA_COMPILE_FLAGS --release 8 -Xlint:all,-options -Werror)
add_jar(executorch_java_test INCLUDE_JARS tare_jar "${TARE_JUNIT}"
        SOURCES android/BackendTest.java android/org/pytorch/executorch/ExecuTorchRuntime.java
                android/org/pytorch/executorch/Module.java
                "${PROJECT_SOURCE_DIR}/runtime/executorch/java/tare/ExecuTorchBackend.java")
add_dependencies(tests executorch_java_test executorch_jni)
set(jars "$<TARGET_PROPERTY:executorch_java_test,JAR_FILE>:$<TARGET_PROPERTY:tare_jar,JAR_FILE>:${TARE_JUNIT}")
add_test(NAME executorch_java_test
         COMMAND "${Java_JAVA_EXECUTABLE}" -Xcheck:jni "-Djava.library.path=$<TARGET_FILE_DIR:executorch_jni>"
                 -cp "${jars}" org.junit.runner.JUnitCore BackendTest
         WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}/tests/cases/gated_qb4")
set_tests_properties(executorch_java_test PROPERTIES ENVIRONMENT LC_ALL=C.UTF-8 FAIL_REGULAR_EXPRESSION "WARNING")
