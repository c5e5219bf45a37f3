# Most of Tare's code runs once, while a model loads. With TARE_OPTIMIZE_SIZE, a target is therefore compiled with -Os
# unless one of these functions says that runs, hashing or packing spend their time in it.

set(for_phones OFF)
if(TARE_ARCHITECTURE MATCHES "^arm" OR ANDROID)
  set(for_phones ON)
endif()
cmake_dependent_option(TARE_OPTIMIZE_SIZE "Compile the code that only loads a model for size" "${for_phones}"
                       "NOT TARE_LINEAR_ONLY" ON)
if(TARE_OPTIMIZE_SIZE)
  set(TARE_LOAD_CODE_LEVEL -Os)  # scripts/test-sanitized sets another
endif()

function(tare_keep_target_fast target)
  set_target_properties(${target} PROPERTIES TARE_FAST ON)
endfunction()

# tare_keep_sources_fast(TARGET REGEX...): as for tare_split_sources. A linear-only build wants size alone.
function(tare_keep_sources_fast target)
  if(TARE_OPTIMIZE_SIZE AND NOT TARE_LINEAR_ONLY)
    tare_split_sources(${target}_fast ${target} ${ARGN})
    tare_keep_target_fast(${target}_fast)
  endif()
endfunction()

# Folds functions that compiled to the same code, above all those that the two NEON kernel sets have in common.
# Android's linker can, and Apple's does unasked. GNU ld cannot, so gold takes its place where it is installed.
if(TARE_OPTIMIZE_SIZE AND NOT APPLE)
  include(CheckLinkerFlag)
  check_linker_flag(CXX "LINKER:--icf=all" TARE_LINKER_FOLDS)
  check_linker_flag(CXX "-fuse-ld=gold;LINKER:--icf=all" TARE_GOLD_FOLDS)
  set(is_library $<STREQUAL:$<TARGET_PROPERTY:TYPE>,SHARED_LIBRARY>)
  if(TARE_LINKER_FOLDS)
    add_link_options($<${is_library}:LINKER:--icf=all>)
  elseif(TARE_GOLD_FOLDS)
    add_link_options($<${is_library}:-fuse-ld=gold> $<${is_library}:LINKER:--icf=all>)
  endif()
endif()
