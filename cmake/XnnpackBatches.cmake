# Included in XNNPACK's own project by scripts/get-xnnpack. Each microkernel is a small file that spends most of its
# compile time on the intrinsics' header, so those with equal flags are compiled together. CMake's unity build would
# pass them over, since they have flags of their own.

function(batch_microkernels)
  get_target_property(sources microkernels-prod SOURCES)
  list(REMOVE_DUPLICATES sources)  # XNNPACK lists some twice
  set(kernels ${sources})
  list(FILTER kernels INCLUDE REGEX "\\.c$")
  foreach(kernel ${kernels})
    file(STRINGS "${kernel}" local_names REGEX "^(static|extern) |^ *# *define |^#include .xnnpack/simd/")
    if(local_names)
      continue()  # they might clash
    endif()
    get_source_file_property(flags "${kernel}" COMPILE_FLAGS)
    string(MD5 key "${flags}")
    set(batch "${PROJECT_BINARY_DIR}/batches/${key}.c")
    if(NOT batch IN_LIST sources)
      list(APPEND sources "${batch}")
      file(WRITE "${batch}" "")
      if(flags)
        set_source_files_properties("${batch}" PROPERTIES COMPILE_FLAGS "${flags}")
      endif()
    endif()
    file(APPEND "${batch}" "#include \"${PROJECT_SOURCE_DIR}/${kernel}\"\n")
    list(REMOVE_ITEM sources "${kernel}")
  endforeach()
  set_property(TARGET microkernels-prod PROPERTY SOURCES ${sources})
endfunction()

cmake_language(DEFER CALL batch_microkernels)
