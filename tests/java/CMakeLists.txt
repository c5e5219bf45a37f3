find_package(Java REQUIRED COMPONENTS Development Runtime)
include(UseJava)
find_jar(TARE_JUNIT junit4)
if(NOT TARE_JUNIT)
  message(FATAL_ERROR "JUnit 4 was not found. Install it (Debian: junit4), or set TARE_JUNIT to its jar.")
endif()

add_jar(java_test SOURCES BindingTest.java INCLUDE_JARS tare_jar "${TARE_JUNIT}")
add_dependencies(tests java_test tare_jni)
add_test(NAME java_test
         COMMAND "${Java_JAVA_EXECUTABLE}" -Xcheck:jni --add-opens=java.base/java.io=ALL-UNNAMED
                 "-Djava.library.path=$<TARGET_FILE_DIR:tare_jni>"
                 -cp "$<TARGET_PROPERTY:java_test,JAR_FILE>:$<TARGET_PROPERTY:tare_jar,JAR_FILE>:${TARE_JUNIT}"
                 org.junit.runner.JUnitCore BindingTest
         WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}/tests/cases")
set_tests_properties(java_test PROPERTIES ENVIRONMENT LC_ALL=C.UTF-8 FAIL_REGULAR_EXPRESSION "WARNING")
