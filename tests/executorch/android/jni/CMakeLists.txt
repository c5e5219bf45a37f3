project(executorch_jni CXX)
set(CMAKE_CXX_STANDARD 17)

find_package(Java REQUIRED COMPONENTS Development)
file(REAL_PATH "${Java_JAVAC_EXECUTABLE}" javac)
cmake_path(SET jdk NORMALIZE "${javac}/../..")

add_library(executorch_jni SHARED module.cc)
set_target_properties(executorch_jni PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
target_include_directories(executorch_jni SYSTEM PRIVATE "${jdk}/include" "${jdk}/include/linux")
target_compile_options(executorch_jni PRIVATE -O0)
target_link_options(executorch_jni PRIVATE LINKER:--gc-sections LINKER:--no-undefined
                    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
target_link_libraries(executorch_jni executorch_core extension_threadpool)  # without a keyword, as in ExecuTorch
