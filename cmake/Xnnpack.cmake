# Defines tare_xnnpack, tare_pthreadpool and tare_cpuinfo, from the first of:
#   1. the parent project's XNNPACK, pthreadpool and cpuinfo targets;
#   2. a built copy under TARE_XNNPACK_ROOT;
#   3. Debian's source packages, built once by scripts/get-xnnpack.
# tare_xnnpack carries pthreadpool's header but not its code, so that a host's pool can take its place.

set(TARE_XNNPACK_ROOT "$ENV{TARE_XNNPACK_ROOT}" CACHE PATH "A built XNNPACK with its pthreadpool and cpuinfo")

foreach(library xnnpack pthreadpool cpuinfo)
  add_library(tare_${library} INTERFACE)
endforeach()

if(TARGET XNNPACK)
  target_link_libraries(tare_xnnpack INTERFACE XNNPACK)
  target_link_libraries(tare_pthreadpool INTERFACE pthreadpool)
  target_link_libraries(tare_cpuinfo INTERFACE cpuinfo)
  # Cache keys name the packer. Without a binary to hash yet, its source stands for it.
  get_target_property(xnnpack_source XNNPACK SOURCE_DIR)
  file(GLOB packer_files "${xnnpack_source}/src/*pack*.c*" "${xnnpack_source}/src/reference/pack*.c*"
       "${xnnpack_source}/src/configs/*.c" "${xnnpack_source}/src/operators/*.c*")
  get_target_property(xnnpack_is_imported XNNPACK IMPORTED)
  if(xnnpack_is_imported)
    get_target_property(packer_files XNNPACK LOCATION)
  endif()
else()
  set(root "${TARE_XNNPACK_ROOT}")
  if(NOT root)
    execute_process(COMMAND "${PROJECT_SOURCE_DIR}/scripts/get-xnnpack" ${CMAKE_TOOLCHAIN_FILE}
                    OUTPUT_VARIABLE root OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE failed)
    if(failed)
      message(FATAL_ERROR "XNNPACK could not be set up; the lines above say what to do.")
    endif()
  endif()

  # Accepts an install prefix, or a source folder with its build inside.
  function(tare_find_under_root result)
    foreach(name ${ARGN})
      file(GLOB_RECURSE matches "${root}/${name}")
      if(matches)
        list(GET matches 0 first)
        set(${result} "${first}" PARENT_SCOPE)
        return()
      endif()
    endforeach()
    set(${result} "" PARENT_SCOPE)
  endfunction()

  foreach(name XNNPACK pthreadpool cpuinfo)
    string(TOLOWER ${name} library)
    tare_find_under_root(header ${library}.h)
    tare_find_under_root(${library}_binary lib${name}.a lib${name}${CMAKE_SHARED_LIBRARY_SUFFIX})
    if(NOT header OR NOT ${library}_binary)
      message(FATAL_ERROR "${library}.h and lib${name} must both be somewhere under ${root}. "
                          "Build it there, or unset TARE_XNNPACK_ROOT to have it built for you.")
    endif()
    get_filename_component(${library}_include "${header}" DIRECTORY)
    target_include_directories(tare_${library} SYSTEM INTERFACE "${${library}_include}")
    target_link_libraries(tare_${library} INTERFACE "${${library}_binary}")
  endforeach()
  tare_find_under_root(microkernels libxnnpack-microkernels-prod.a libmicrokernels-prod.a)
  tare_find_under_root(kleidiai libkleidiai.a)
  target_link_libraries(tare_xnnpack INTERFACE ${microkernels} ${kleidiai} tare_cpuinfo)
  target_include_directories(tare_xnnpack SYSTEM INTERFACE "${pthreadpool_include}")
  target_link_libraries(tare_pthreadpool INTERFACE Threads::Threads)
  target_link_libraries(tare_cpuinfo INTERFACE Threads::Threads)
  set(packer_files "${xnnpack_binary}")
endif()

# XNNPACK's own build identifier covers its microkernels but not its packers, so the cache keys add this one.
set(TARE_XNNPACK_BUILD_ID "")
foreach(file ${packer_files})
  file(SHA256 "${file}" digest)
  string(SHA256 TARE_XNNPACK_BUILD_ID "${TARE_XNNPACK_BUILD_ID}${digest}")
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${packer_files})
