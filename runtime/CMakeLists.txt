tare_library(tare_runtime SOURCES platform.cc ports.cc threads.cc LINKS tare_backend)

# The C API, compiled once for both libraries.
add_library(tare_api OBJECT api/boundary.cc api/builder.cc api/context.cc api/session.cc)
tare_configure(tare_api)
target_include_directories(tare_api PRIVATE include)
target_compile_definitions(tare_api PRIVATE TARE_VERSION="${PROJECT_VERSION}")
target_link_libraries(tare_api PRIVATE tare_runtime)

add_library(tare_shared SHARED $<TARGET_OBJECTS:tare_api>)
add_library(tare_static STATIC $<TARGET_OBJECTS:tare_api>)
foreach(library tare_shared tare_static)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME tare)
  target_include_directories(${library} INTERFACE "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
  target_link_libraries(${library} PRIVATE tare_runtime tare_pthreadpool)
endforeach()
if(NOT APPLE)
  target_link_options(tare_shared PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
endif()

if(TARE_EXECUTORCH_ROOT)
  add_subdirectory(executorch)
endif()
