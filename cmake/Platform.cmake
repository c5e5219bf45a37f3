# What differs between standard libraries, processors and linkers.

function(tare_check_standard_library)
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  include(CheckCXXSourceCompiles)
  check_cxx_source_compiles("
    #include <cstddef>
    #if defined(_LIBCPP_VERSION) && _LIBCPP_VERSION < 160000
    #error too old
    #endif" TARE_STANDARD_LIBRARY_HAS_RANGES)
  if(NOT TARE_STANDARD_LIBRARY_HAS_RANGES)
    unset(TARE_STANDARD_LIBRARY_HAS_RANGES CACHE)  # so that it is tried again after an upgrade
    message(FATAL_ERROR "This libc++ lacks C++20's ranges. Tare needs libc++ 16 or later, which comes with Android's "
                        "NDK r26 and with Xcode 15.")
  endif()
endfunction()
tare_check_standard_library()

# Apple's generators name the processor in a variable of their own.
set(processor "${CMAKE_SYSTEM_PROCESSOR}")
if(APPLE AND CMAKE_OSX_ARCHITECTURES)
  set(processor "${CMAKE_OSX_ARCHITECTURES}")
endif()
if(processor MATCHES ";")
  message(FATAL_ERROR "Build one architecture at a time (not ${processor}), and join the results with lipo.")
elseif(processor MATCHES "^(x86_64|AMD64|amd64)$")
  set(TARE_ARCHITECTURE x86_64)
elseif(processor MATCHES "^(aarch64|arm64|arm64e|ARM64)$")
  set(TARE_ARCHITECTURE arm64)
else()
  set(TARE_ARCHITECTURE "${processor}")
endif()

if(APPLE)
  add_link_options(LINKER:-dead_strip)
else()
  # Android runs with pages of up to 16 KB, and Linux on Arm of up to 64 KB.
  set(largest_page 16384)
  if(TARE_ARCHITECTURE STREQUAL "arm64" AND NOT ANDROID)
    set(largest_page 65536)
  endif()
  add_link_options(LINKER:--gc-sections LINKER:-z,max-page-size=${largest_page} LINKER:-z,common-page-size=16384)
endif()
