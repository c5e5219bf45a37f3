add_library(tare_executorch_host INTERFACE)
if(TARE_EXECUTORCH_ROOT)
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
  target_link_libraries(tare_executorch_host INTERFACE tare_executorch_wheel)
else()
  foreach(target ${TARE_EXECUTORCH_TARGETS})
    if(NOT TARGET ${target})
      message(FATAL_ERROR "TARE_EXECUTORCH_TARGETS names ${target}, which is not a target. Add ExecuTorch to your "
                          "project before Tare, with its thread pool switched on. See docs/moving-an-app.md.")
    endif()
  endforeach()
  target_link_libraries(tare_executorch_host INTERFACE ${TARE_EXECUTORCH_TARGETS})
endif()

add_library(tare_executorch_objects OBJECT api.cc backend.cc delegate.cc load_progress.cc loader.cc packed_method.cc
            settings.cc shared_cache.cc shared_mappings.cc stats.cc tensors.cc trace.cc workspace_group.cc)
tare_configure(tare_executorch_objects)
set_target_properties(tare_executorch_objects PROPERTIES UNITY_BUILD_BATCH_SIZE 0)  # ExecuTorch's headers are large
target_compile_definitions(tare_executorch_objects PRIVATE TARE_VERSION="${PROJECT_VERSION}")
target_link_libraries(tare_executorch_objects PUBLIC tare_runtime_common tare_executorch_host)

# Without pthreadpool: the host's pool may only be passed to the host's pthreadpool functions.
tare_sealed_library(tare_executorch_static OBJECTS tare_executorch_objects EXCEPT tare_executorch_host pthreadpool
                    EXPORTS _ZN10executorch8backends7xnnpack23get_packed_cache_reportEv)
add_library(tare::executorch ALIAS tare_executorch_static)
set_target_properties(tare_executorch_static PROPERTIES OUTPUT_NAME tare_executorch EXPORT_NAME executorch)
target_include_directories(tare_executorch_static INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/include>")
target_link_libraries(tare_executorch_static INTERFACE "$<BUILD_INTERFACE:tare_executorch_host>")
# An app need not name anything of Tare's, and a linker would then leave out the object that registers the backend.
target_link_options(tare_executorch_static INTERFACE "LINKER:-u,$<$<BOOL:${APPLE}>:_>tare_executorch_is_active")

if(NOT TARE_EXECUTORCH_ROOT)
  return()
endif()

# The wheel is shared libraries, so it also gets the backend as one: under its own name, and under the stock
# delegate's for LD_LIBRARY_PATH.
foreach(library tare_executorch tare_executorch_dropin)
  add_library(${library} SHARED "$<TARGET_PROPERTY:tare_executorch_static,SOURCES>")
  set_target_properties(${library} PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(${library} PRIVATE tare_executorch_static)
  target_link_options(${library} PRIVATE LINKER:--no-undefined
                      "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
endforeach()
set_target_properties(tare_executorch_dropin PROPERTIES OUTPUT_NAME executorch_backend_xnnpack
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/executorch")
