# Defines the GTest:: targets. The system's libraries are for the build machine, so a cross build compiles its own.

if(NOT CMAKE_CROSSCOMPILING)
  find_package(GTest REQUIRED)
  return()
endif()

set(TARE_GOOGLETEST_SOURCE /usr/src/googletest CACHE PATH "GoogleTest's source, for cross builds")
if(NOT EXISTS "${TARE_GOOGLETEST_SOURCE}/CMakeLists.txt")
  message(FATAL_ERROR "GoogleTest's source is not in ${TARE_GOOGLETEST_SOURCE}. Install it (Debian: googletest), set "
                      "TARE_GOOGLETEST_SOURCE, or turn TARE_BUILD_TESTS off.")
endif()
set(INSTALL_GTEST OFF)
add_subdirectory("${TARE_GOOGLETEST_SOURCE}" googletest EXCLUDE_FROM_ALL)
foreach(library gtest gtest_main gmock)
  target_compile_options(${library} PRIVATE -O0)  # builds in a third of the time
endforeach()
