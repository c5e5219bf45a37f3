# What differs between processors and linkers.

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
