# What the ExecuTorch backend uses too. That runs on its host's threads, so nothing here may start a pool.
tare_library(tare_runtime_common SOURCES options.cc platform.cc upkeep.cc LINKS tare_backend)
target_include_directories(tare_runtime_common PUBLIC include)
tare_library(tare_runtime SOURCES ports.cc threads.cc LINKS tare_runtime_common)

# The C API, compiled once for all libraries.
add_library(tare_api OBJECT api/boundary.cc api/builder.cc api/context.cc api/graph_info.cc api/model.cc
            api/options.cc api/pack.cc api/profile.cc api/session.cc)
tare_configure(tare_api)
target_compile_definitions(tare_api PRIVATE TARE_VERSION="${PROJECT_VERSION}")
target_link_libraries(tare_api PRIVATE tare_runtime)

# tare_public_libraries(NAME OBJECTS target... LINKS item...): libNAME, as NAME_static and NAME_shared.
function(tare_public_libraries name)
  cmake_parse_arguments(arg "" "" "OBJECTS;LINKS" ${ARGN})
  tare_sealed_library(${name}_static OBJECTS ${arg_OBJECTS} LINKS ${arg_LINKS})

  add_library(${name}_shared SHARED)
  tare_add_placeholder_source(${name}_shared)
  set_target_properties(${name}_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0 LINKER_LANGUAGE CXX
                        LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
  target_link_libraries(${name}_shared PRIVATE ${arg_OBJECTS} ${arg_LINKS})
  if(APPLE)
    target_link_options(${name}_shared PRIVATE "LINKER:-exported_symbol,_tare_*")
  else()
    target_link_options(${name}_shared PRIVATE "LINKER:--version-script=${PROJECT_SOURCE_DIR}/runtime/exports.map")
  endif()

  foreach(library ${name}_shared ${name}_static)
    set_target_properties(${library} PROPERTIES OUTPUT_NAME ${name})
    target_include_directories(${library} INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/include>")
    if(NOT PROJECT_IS_TOP_LEVEL AND NOT TARE_INSTALL)
      set_target_properties(${library} PROPERTIES EXCLUDE_FROM_ALL ON)  # a parent builds only what it links
    endif()
  endforeach()
endfunction()

tare_public_libraries(tare OBJECTS tare_api LINKS tare_runtime tare_pthreadpool)
set_target_properties(tare_static PROPERTIES EXPORT_NAME tare)
set_target_properties(tare_shared PROPERTIES EXPORT_NAME shared)
add_library(tare::tare ALIAS tare_static)
add_library(tare::shared ALIAS tare_shared)

if(TARE_BUILD_TEXT OR TARE_BUILD_IMPORT)
  add_subdirectory(huggingface)
endif()
if(TARE_BUILD_TEXT)
  add_subdirectory(text)
endif()
if(TARE_BUILD_IMPORT)
  add_subdirectory(import)
endif()
if(TARE_BUILD_JAVA)
  add_subdirectory(java)
endif()
if(TARE_EXECUTORCH_ROOT)
  add_subdirectory(executorch)
endif()
