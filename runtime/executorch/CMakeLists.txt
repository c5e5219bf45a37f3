# ExecuTorch as its wheel ships it. The wheel's own CMake targets need a later CMake than Debian 12 has.
set(root "${TARE_EXECUTORCH_ROOT}")
if(NOT EXISTS "${root}/include/executorch/runtime/backend/interface.h")
  message(FATAL_ERROR "TARE_EXECUTORCH_ROOT (${root}) is not the executorch folder of an unpacked wheel.")
endif()
add_library(tare_executorch_wheel INTERFACE)
target_include_directories(tare_executorch_wheel SYSTEM INTERFACE
                           "${root}/include" "${root}/include/executorch/runtime/core/portable_type/c10")
target_compile_definitions(tare_executorch_wheel INTERFACE C10_USING_CUSTOM_GENERATED_MACROS ET_EVENT_TRACER_ENABLED)
target_link_libraries(tare_executorch_wheel INTERFACE
                      "${root}/lib/libexecutorch.so" "${root}/lib/libexecutorch_threadpool.so")

add_library(tare_executorch_objects OBJECT backend.cc delegate.cc settings.cc)
tare_configure(tare_executorch_objects)
target_include_directories(tare_executorch_objects PUBLIC "${PROJECT_SOURCE_DIR}/runtime/include")
target_compile_definitions(tare_executorch_objects PRIVATE TARE_VERSION="${PROJECT_VERSION}")
# Without tare_pthreadpool: the host's pool may only be passed to the host's pthreadpool functions.
target_link_libraries(tare_executorch_objects PUBLIC tare_backend tare_executorch_wheel)

# The same backend twice: under its own name, and under the stock delegate's for LD_LIBRARY_PATH.
foreach(library tare_executorch tare_executorch_dropin)
  add_library(${library} SHARED)
  target_link_libraries(${library} PRIVATE tare_executorch_objects)
  target_link_options(${library} PRIVATE -Wl,--gc-sections -Wl,--no-undefined
                      "-Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
endforeach()
set_target_properties(tare_executorch_dropin PROPERTIES OUTPUT_NAME executorch_backend_xnnpack
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/executorch")
