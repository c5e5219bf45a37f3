# libtare_jni, and outside Android also tare.jar. An Android app compiles the Java sources itself.

add_library(tare_jni SHARED jni.cc)
tare_configure(tare_jni)
target_link_libraries(tare_jni PRIVATE tare_static)
if(NOT APPLE)
  target_link_options(tare_jni PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
endif()
if(ANDROID)
  return()
endif()

find_package(Java REQUIRED COMPONENTS Development)
file(REAL_PATH "${Java_JAVAC_EXECUTABLE}" javac)
cmake_path(SET jdk NORMALIZE "${javac}/../..")
string(TOLOWER "${CMAKE_SYSTEM_NAME}" system)
target_include_directories(tare_jni SYSTEM PRIVATE "${jdk}/include" "${jdk}/include/${system}")

include(UseJava)
set(CMAKE_JAVA_COMPILE_FLAGS --release 8 -Xlint:all,-options -Werror)
file(GLOB sources CONFIGURE_DEPENDS tare/*.java)
add_jar(tare_jar SOURCES ${sources} OUTPUT_NAME tare OUTPUT_DIR "${PROJECT_BINARY_DIR}/lib")
