# What every target of Tare's has in common.

function(tare_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>")
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Werror=switch -Wno-missing-field-initializers
                         -ffunction-sections -fdata-sections $<$<BOOL:${TARE_WERROR}>:-Werror>
                         $<$<CXX_COMPILER_ID:Clang,AppleClang>:-Werror=thread-safety>)
  if(NOT PROJECT_IS_TOP_LEVEL)
    # Sealing needs machine code, and a parent that names no build type still wants fast kernels.
    target_compile_options(${target} PRIVATE -fno-lto $<$<CONFIG:>:-O2>)
  endif()
  if(TARE_LOAD_CODE_LEVEL)  # see Size.cmake
    set(keeps_its_level $<OR:$<CONFIG:Debug>,$<BOOL:$<TARGET_PROPERTY:TARE_FAST>>>)
    target_compile_options(${target} PRIVATE $<$<NOT:${keeps_its_level}>:${TARE_LOAD_CODE_LEVEL}>)
  endif()
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_EXTENSIONS OFF
                        CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON UNITY_BUILD_BATCH_SIZE 12)
endfunction()

# tare_library(NAME SOURCES a.cc ... [LINKS target ...]): an internal static library.
function(tare_library name)
  cmake_parse_arguments(arg "" "" "SOURCES;LINKS" ${ARGN})
  add_library(${name} STATIC ${arg_SOURCES})
  tare_configure(${name})
  target_link_libraries(${name} PUBLIC ${arg_LINKS})
endfunction()

# tare_split_sources(NAME LIBRARY REGEX...): moves the .cc files that match into an object library, which stays a
# part of the library and has its settings so far. Unlike a single file, it can take options and stay a unity build.
function(tare_split_sources name library)
  add_library(${name} OBJECT)
  tare_configure(${name})
  foreach(property COMPILE_DEFINITIONS COMPILE_OPTIONS LINK_LIBRARIES)
    get_property(value TARGET ${library} PROPERTY ${property})
    set_property(TARGET ${name} PROPERTY ${property} ${value})
  endforeach()
  get_target_property(includes ${library} INCLUDE_DIRECTORIES)
  list(FILTER includes EXCLUDE REGEX "BUILD_INTERFACE")
  target_include_directories(${name} SYSTEM PRIVATE ${includes})

  get_target_property(sources ${library} SOURCES)
  foreach(pattern ${ARGN})
    set(matches ${sources})
    list(FILTER matches INCLUDE REGEX "^${pattern}\\.cc$")
    if(NOT matches)
      message(FATAL_ERROR "No source of ${library} matches ${pattern}. Was it renamed?")
    endif()
    target_sources(${name} PRIVATE ${matches})
    list(REMOVE_ITEM sources ${matches})
  endforeach()
  set_property(TARGET ${library} PROPERTY SOURCES $<TARGET_OBJECTS:${name}> ${sources})
endfunction()

function(tare_program name)
  cmake_parse_arguments(arg "" "" "SOURCES;LINKS" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  tare_configure(${name})
  target_link_libraries(${name} PRIVATE ${arg_LINKS})
endfunction()

# One GoogleTest program, which the target `tests` builds and CTest runs as one test.
function(tare_test name)
  tare_program(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE GTest::gmock GTest::gtest_main)
  target_compile_options(${name} PRIVATE -O0)  # optimizing GoogleTest's macros takes far longer than running them
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES TIMEOUT 600)
  add_dependencies(tests ${name})
endfunction()
