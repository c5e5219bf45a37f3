# Libraries that Tare builds from their pinned sources when it is not given them.

# tare_build_dependency(RESULT NAME): the prefix in which scripts/get-NAME has built that library for this build's
# target. The scripts build once for each target, outside any build folder.
function(tare_build_dependency result name)
  set(arguments "")
  if(CMAKE_TOOLCHAIN_FILE AND (CMAKE_CROSSCOMPILING OR APPLE))
    list(APPEND arguments "${CMAKE_TOOLCHAIN_FILE}")
  endif()
  set(settings CMAKE_OSX_ARCHITECTURES CMAKE_OSX_DEPLOYMENT_TARGET CMAKE_OSX_SYSROOT)
  if(CMAKE_CROSSCOMPILING)
    # A toolchain file lists the variables that it reads, since CMake must pass them on to its own trial builds.
    list(APPEND settings ${CMAKE_TRY_COMPILE_PLATFORM_VARIABLES} CMAKE_SYSTEM_NAME CMAKE_SYSTEM_PROCESSOR
         CMAKE_SYSTEM_VERSION CMAKE_SYSROOT CMAKE_C_COMPILER_TARGET CMAKE_CXX_COMPILER_TARGET CMAKE_ASM_COMPILER_TARGET
         ANDROID_NDK ANDROID_ABI ANDROID_PLATFORM ANDROID_STL
         CMAKE_ANDROID_NDK CMAKE_ANDROID_ARCH_ABI CMAKE_ANDROID_STL_TYPE)
    if(NOT CMAKE_TOOLCHAIN_FILE)
      list(APPEND settings CMAKE_C_COMPILER CMAKE_CXX_COMPILER)
    endif()
  endif()
  list(REMOVE_DUPLICATES settings)
  foreach(setting ${settings})
    if(NOT "$CACHE{${setting}}" STREQUAL "")
      string(REPLACE ";" "\\;" value "$CACHE{${setting}}")
      list(APPEND arguments "-D${setting}=${value}")
    endif()
  endforeach()

  # Android Studio and pip bring a CMake and a Ninja that are not on the path.
  cmake_path(GET CMAKE_COMMAND PARENT_PATH cmake_folder)
  cmake_path(GET CMAKE_MAKE_PROGRAM PARENT_PATH make_folder)
  execute_process(COMMAND "${CMAKE_COMMAND}" -E env "PATH=$ENV{PATH}:${cmake_folder}:${make_folder}"
                          bash "${PROJECT_SOURCE_DIR}/scripts/get-${name}" ${arguments}
                  OUTPUT_VARIABLE prefix OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "scripts/get-${name} failed. The lines above say why, and docs/building.md says how to bring "
                        "your own copy.")
  endif()
  set(${result} "${prefix}" PARENT_SCOPE)
endfunction()

# tare_find_library(NAME LIBRARY): sets TARE_<NAME>_INCLUDE and TARE_<NAME>_LIBRARY, unless the user has, to the
# target system's copy, or else to one built from source. An archive is preferred, since Tare's libraries take it in.
function(tare_find_library name library)
  string(TOUPPER "TARE_${name}" variable)
  if(NOT CMAKE_CROSSCOMPILING OR CMAKE_FIND_ROOT_PATH)  # or else CMake would find the build machine's
    find_path(${variable}_INCLUDE ${name}.h ONLY_CMAKE_FIND_ROOT_PATH)
    find_library(${variable}_LIBRARY NAMES lib${library}.a ${library} ONLY_CMAKE_FIND_ROOT_PATH)
  endif()
  if(NOT (${variable}_INCLUDE AND ${variable}_LIBRARY))
    tare_build_dependency(prefix ${name})
    set(${variable}_INCLUDE "${prefix}/include" PARENT_SCOPE)
    set(${variable}_LIBRARY "${prefix}/lib/lib${library}.a" PARENT_SCOPE)
  endif()
endfunction()

if(TARE_BUILD_TEXT OR TARE_BUILD_IMPORT)
  if(NOT CMAKE_CROSSCOMPILING)
    find_path(TARE_JSON_INCLUDE nlohmann/json.hpp)
  endif()
  if(TARE_JSON_INCLUDE)
    tare_find_headers(TARE_JSON_INCLUDE nlohmann/json.hpp nlohmann-json3-dev)
  else()
    tare_build_dependency(json_prefix nlohmann-json)
    set(TARE_JSON_INCLUDE "${json_prefix}/include")
  endif()
endif()

if(TARE_BUILD_TEXT)
  tare_find_library(pcre2 pcre2-8)
  tare_find_library(utf8proc utf8proc)

  # Not set, TARE_XGRAMMAR_ROOT asks for the pinned XGrammar. Set to nothing, it leaves out JSON schemas and grammars.
  if(NOT DEFINED TARE_XGRAMMAR_ROOT AND DEFINED ENV{TARE_XGRAMMAR_ROOT})
    set(TARE_XGRAMMAR_ROOT "$ENV{TARE_XGRAMMAR_ROOT}" CACHE PATH "The prefix that scripts/get-xgrammar prints")
  elseif(NOT DEFINED TARE_XGRAMMAR_ROOT)
    tare_build_dependency(TARE_XGRAMMAR_ROOT xgrammar)
  endif()
endif()
