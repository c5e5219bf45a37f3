# Defines tare_xnnpack, tare_pthreadpool and tare_cpuinfo, from the first of:
#   1. the parent project's XNNPACK, pthreadpool and cpuinfo targets;
#   2. a built copy under TARE_XNNPACK_ROOT;
#   3. Debian's source packages, built once by scripts/get-xnnpack.
# tare_xnnpack needs only pthreadpool's header, so that a host's pool can take the place of its code.

set(TARE_XNNPACK_ROOT "$ENV{TARE_XNNPACK_ROOT}" CACHE PATH "A built XNNPACK with its pthreadpool and cpuinfo")

foreach(library xnnpack pthreadpool cpuinfo)
  add_library(tare_${library} INTERFACE)
endforeach()

function(tare_build_default_xnnpack result)
  if(CMAKE_CROSSCOMPILING AND NOT (CMAKE_SYSTEM_NAME STREQUAL "Linux" AND CMAKE_TOOLCHAIN_FILE))
    message(FATAL_ERROR "Build XNNPACK for ${CMAKE_SYSTEM_NAME} and set TARE_XNNPACK_ROOT, or add XNNPACK to your "
                        "project before Tare. See docs/building.md.")
  endif()
  execute_process(COMMAND "${PROJECT_SOURCE_DIR}/scripts/get-xnnpack" ${CMAKE_TOOLCHAIN_FILE}
                  OUTPUT_VARIABLE root OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "XNNPACK could not be set up; the lines above say what to do.")
  endif()
  set(${result} "${root}" PARENT_SCOPE)
endfunction()

# The first of the named files under `root`, which is an install prefix or a source folder with its build inside.
function(tare_find_under result root)
  set(${result} "" PARENT_SCOPE)
  foreach(name ${ARGN})
    file(GLOB_RECURSE matches "${root}/${name}")
    if(matches)
      list(GET matches 0 first)
      set(${result} "${first}" PARENT_SCOPE)
      return()
    endif()
  endforeach()
endfunction()

function(tare_import name root)
  string(TOLOWER ${name} library)
  tare_find_under(header "${root}" include/${library}.h)
  tare_find_under(binary "${root}" lib${name}.a lib${name}${CMAKE_SHARED_LIBRARY_SUFFIX})
  if(NOT header OR NOT binary)
    message(FATAL_ERROR "include/${library}.h and lib${name} must both be somewhere under ${root}. "
                        "Build it there, or unset TARE_XNNPACK_ROOT to have it built for you.")
  endif()
  get_filename_component(include "${header}" DIRECTORY)
  target_include_directories(tare_${library} SYSTEM INTERFACE "${include}")
  target_link_libraries(tare_${library} INTERFACE "${binary}")
endfunction()

if(TARGET XNNPACK)
  target_link_libraries(tare_xnnpack INTERFACE XNNPACK)
  foreach(library pthreadpool cpuinfo)
    if(NOT TARGET ${library})
      message(FATAL_ERROR "Your project has an XNNPACK target, so Tare needs the ${library} target that goes with it.")
    endif()
    target_link_libraries(tare_${library} INTERFACE ${library})
  endforeach()
else()
  set(root "${TARE_XNNPACK_ROOT}")
  if(NOT root)
    tare_build_default_xnnpack(root)
  endif()
  tare_import(pthreadpool "${root}")
  tare_import(cpuinfo "${root}")
  target_link_libraries(tare_pthreadpool INTERFACE Threads::Threads)
  target_link_libraries(tare_cpuinfo INTERFACE Threads::Threads)
  if(ANDROID)
    target_link_libraries(tare_cpuinfo INTERFACE log)
  endif()
  if(NOT TARE_LINEAR_ONLY)
    tare_import(XNNPACK "${root}")
    tare_find_under(microkernels "${root}" libxnnpack-microkernels-prod.a libmicrokernels-prod.a)
    tare_find_under(kleidiai "${root}" libkleidiai.a)
    target_link_libraries(tare_xnnpack INTERFACE ${microkernels} ${kleidiai} tare_cpuinfo)
  endif()
endif()
target_include_directories(tare_xnnpack SYSTEM INTERFACE
                           "$<TARGET_PROPERTY:tare_pthreadpool,INTERFACE_INCLUDE_DIRECTORIES>")

# Adds the definition of tare::xnnpack::BuildId() to a target of the calling folder.
function(tare_add_xnnpack_build_id target)
  tare_linked_files(files others OF tare_xnnpack EXCEPT tare_cpuinfo cpuinfo pthreadpool)
  foreach(item ${others})
    if(TARGET ${item})
      list(APPEND files "$<TARGET_FILE:${item}>")
    elseif(IS_ABSOLUTE "${item}")
      list(APPEND files "${item}")
    endif()
  endforeach()
  set(source "${CMAKE_CURRENT_BINARY_DIR}/xnnpack_build_id.cc")
  set(script "${PROJECT_SOURCE_DIR}/cmake/XnnpackBuildId.cmake")
  add_custom_command(OUTPUT "${source}" DEPENDS "${script}" ${files} VERBATIM
                     COMMAND "${CMAKE_COMMAND}" "-DFILES=${files}" "-DOUTPUT=${source}" -P "${script}")
  target_sources(${target} PRIVATE "${source}")
endfunction()
