# Puts Tare into ExecuTorch's Android library, with no edit to ExecuTorch's files. Configure ExecuTorch with
#
#   -DEXECUTORCH_BUILD_XNNPACK=OFF -DCMAKE_PROJECT_executorch_jni_INCLUDE=<this file>
#
# CMake then reads this right after `project(executorch_jni)`. By then ExecuTorch's runtime and thread pool are targets,
# but the library `executorch_jni` is not yet. docs/moving-an-app.md has the steps.

if(TARGET xnnpack_backend)
  message(FATAL_ERROR "Tare takes the place of the stock delegate, so set EXECUTORCH_BUILD_XNNPACK=OFF.")
endif()
if(EXECUTORCH_OPTIMIZE_SIZE)
  message(FATAL_ERROR "EXECUTORCH_OPTIMIZE_SIZE turns off C++ exceptions, which Tare needs, so set it to OFF.")
endif()

if(NOT TARGET tare::executorch)
  set(TARE_EXECUTORCH_TARGETS executorch_core extension_threadpool)
  add_subdirectory("${CMAKE_CURRENT_LIST_DIR}/../.." tare EXCLUDE_FROM_ALL)
endif()

# The library's version script exports Java_*, and tare::executorch needs no whole-archive flag.
function(tare_add_to_executorch_jni)
  target_sources(executorch_jni PRIVATE "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/java/jni.cc")
  # Not target_link_libraries, whose signature would have to match ExecuTorch's own calls.
  set_property(TARGET executorch_jni APPEND PROPERTY LINK_LIBRARIES tare::executorch)
endfunction()
cmake_language(DEFER CALL tare_add_to_executorch_jni)
