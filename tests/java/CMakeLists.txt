find_package(Java REQUIRED COMPONENTS Development Runtime)
include(UseJava)
find_jar(TARE_JUNIT junit4)
if(NOT TARE_JUNIT)
  message(FATAL_ERROR "JUnit 4 was not found. Install it (Debian: junit4), or set TARE_JUNIT to its jar.")
endif()

set(suites BindingTest BufferTest ReportsTest PackTest)
if(TARE_BUILD_TEXT AND TARE_BUILD_IMPORT)
  list(APPEND suites ImportTest TextTest ThreadsTest)
endif()
file(GLOB sources CONFIGURE_DEPENDS *.java)
add_jar(java_test SOURCES ${sources} INCLUDE_JARS tare_jar "${TARE_JUNIT}")

tare_jni_library(tare_jni_core OFF OFF)
set_target_properties(tare_jni_core PROPERTIES OUTPUT_NAME tare_jni
                      LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/core")
add_dependencies(tests java_test tare_jni tare_jni_core)

# tare_java_test(NAME LIBRARY suite...)
function(tare_java_test name library)
  add_test(NAME ${name}
           COMMAND "${Java_JAVA_EXECUTABLE}" -Xcheck:jni --add-opens=java.base/java.io=ALL-UNNAMED
                   "-Djava.library.path=$<TARGET_FILE_DIR:${library}>"
                   -cp "$<TARGET_PROPERTY:java_test,JAR_FILE>:$<TARGET_PROPERTY:tare_jar,JAR_FILE>:${TARE_JUNIT}"
                   org.junit.runner.JUnitCore ${ARGN}
           WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}/tests/cases")
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "LC_ALL=C.UTF-8;TARE_MAX_RUN_BYTES=3M"
                       FAIL_REGULAR_EXPRESSION "WARNING" TIMEOUT 300)
endfunction()

tare_java_test(java_test tare_jni ${suites})
tare_java_test(java_core_test tare_jni_core CoreOnlyTest)
