# How pip's build is set up. It is read before CMakeLists.txt, and does what `configure` does for the scripts.

if(NOT CMAKE_HOST_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "Tare's Python package builds only on Linux.")
endif()

set(CMAKE_UNITY_BUILD ON CACHE BOOL "")
set(TARE_BUILD_TESTS OFF CACHE BOOL "")
set(TARE_INSTALL OFF CACHE BOOL "")

execute_process(COMMAND "${CMAKE_CURRENT_LIST_DIR}/../scripts/prepare-wheel" OUTPUT_VARIABLE executorch
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
set(TARE_EXECUTORCH_ROOT "${executorch}" CACHE PATH "")
