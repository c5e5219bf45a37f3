# A stand-in for ExecuTorch's Android build, on the wheel's libraries and a desktop JDK. It has what
# runtime/executorch/android.cmake relies on: the names of the project and the targets, and their order.
#
# In Tare's own build it links the backend that is there. Configured alone, it has android.cmake add Tare, as an app's
# build does; that needs WHEEL, the wheel's executorch folder.
cmake_minimum_required(VERSION 3.21)
project(executorch CXX)

add_library(executorch_core INTERFACE)
target_include_directories(executorch_core SYSTEM INTERFACE "${WHEEL}/include"
                           "${WHEEL}/include/executorch/runtime/core/portable_type/c10")
target_compile_definitions(executorch_core INTERFACE C10_USING_CUSTOM_GENERATED_MACROS ET_EVENT_TRACER_ENABLED)
target_link_libraries(executorch_core INTERFACE "${WHEEL}/lib/libexecutorch.so")
add_library(extension_threadpool INTERFACE)
target_link_libraries(extension_threadpool INTERFACE "${WHEEL}/lib/libexecutorch_threadpool.so" executorch_core)

add_subdirectory(jni)
