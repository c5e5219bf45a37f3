tare_library(tare_runtime SOURCES platform.cc ports.cc threads.cc LINKS tare_backend)

# The C API, compiled once for both libraries.
add_library(tare_api OBJECT api/boundary.cc api/builder.cc api/context.cc api/session.cc)
tare_configure(tare_api)
target_include_directories(tare_api PRIVATE include)
target_compile_definitions(tare_api PRIVATE TARE_VERSION="${PROJECT_VERSION}")
target_link_libraries(tare_api PRIVATE tare_runtime)

tare_sealed_library(tare_static OBJECTS tare_api LINKS tare_runtime tare_pthreadpool)
add_library(tare::tare ALIAS tare_static)
set_target_properties(tare_static PROPERTIES OUTPUT_NAME tare EXPORT_NAME tare)

add_library(tare_shared SHARED $<TARGET_OBJECTS:tare_api>)
add_library(tare::shared ALIAS tare_shared)
set_target_properties(tare_shared PROPERTIES OUTPUT_NAME tare EXPORT_NAME shared VERSION ${PROJECT_VERSION} SOVERSION 0
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
target_link_libraries(tare_shared PRIVATE tare_runtime tare_pthreadpool)
if(APPLE)
  target_link_options(tare_shared PRIVATE "LINKER:-exported_symbol,_tare_*")
else()
  target_link_options(tare_shared PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
endif()

foreach(library tare_shared tare_static)
  target_include_directories(${library} INTERFACE "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
endforeach()

if(TARE_BUILD_JAVA)
  add_subdirectory(java)
endif()
if(TARE_EXECUTORCH_ROOT)
  add_subdirectory(executorch)
endif()
