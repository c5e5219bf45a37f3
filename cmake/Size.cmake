# Most of Tare's code runs once, while a model loads. With TARE_OPTIMIZE_SIZE, a target is therefore compiled with -Os
# unless one of these functions says that runs, hashing or packing spend their time in it.

set(for_phones OFF)
if(TARE_ARCHITECTURE MATCHES "^arm" OR ANDROID)
  set(for_phones ON)
endif()
cmake_dependent_option(TARE_OPTIMIZE_SIZE "Compile the code that only loads a model for size" "${for_phones}"
                       "NOT TARE_LINEAR_ONLY" ON)

function(tare_keep_target_fast target)
  set_target_properties(${target} PROPERTIES TARE_FAST ON)
endfunction()

# tare_keep_sources_fast(TARGET REGEX...): call it when the target is complete. The sources that match move to an object
# library of their own, because a file with its own options would drop out of the unity build.
function(tare_keep_sources_fast target)
  get_target_property(sources ${target} SOURCES)
  set(fast_sources "")
  foreach(pattern ${ARGN})
    set(matches ${sources})
    list(FILTER matches INCLUDE REGEX "^${pattern}\\.cc$")
    if(NOT matches)
      message(FATAL_ERROR "No source of ${target} matches ${pattern}. Was it renamed?")
    endif()
    list(APPEND fast_sources ${matches})
  endforeach()
  if(NOT TARE_OPTIMIZE_SIZE OR TARE_LINEAR_ONLY)  # that build is chosen for its size alone
    return()
  endif()

  set(fast ${target}_fast)
  add_library(${fast} OBJECT ${fast_sources})
  tare_configure(${fast})
  tare_keep_target_fast(${fast})
  foreach(property COMPILE_DEFINITIONS COMPILE_OPTIONS INCLUDE_DIRECTORIES LINK_LIBRARIES)
    get_property(value TARGET ${target} PROPERTY ${property})
    set_property(TARGET ${fast} PROPERTY ${property} ${value})
  endforeach()
  get_target_property(includes ${target} INCLUDE_DIRECTORIES)
  target_include_directories(${fast} SYSTEM PRIVATE ${includes})

  list(REMOVE_ITEM sources ${fast_sources})
  set_property(TARGET ${target} PROPERTY SOURCES $<TARGET_OBJECTS:${fast}> ${sources})
endfunction()
