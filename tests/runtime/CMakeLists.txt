tare_test(api_test
  SOURCES arguments_test.cc builder_test.cc cache_test.cc describe_test.cc import_api_test.cc model_test.cc
          options_test.cc pack_test.cc profile_test.cc session_test.cc support.cc
  # libtare comes first, so that it serves tare.h, and the importer's failures must reach its tare_last_error.
  LINKS tare_shared tare_import_shared tare_test_support tare_pthreadpool)
tare_test(stress_test SOURCES stress_test.cc support.cc LINKS tare_shared tare_test_support tare_pthreadpool)
tare_test(topology_test SOURCES topology_test.cc LINKS tare_tools tare_pthreadpool)
tare_test(workers_test SOURCES workers_test.cc support.cc LINKS tare_shared tare_test_support tare_pthreadpool)
if(TARE_BUILD_TEXT)
  tare_test(text_wrapper_test SOURCES support.cc text_wrapper_test.cc
            LINKS tare_text_shared tare_test_support tare_pthreadpool)
  tare_test(text_decoder_test SOURCES fake_language_model.cc text_decoder_test.cc LINKS tare_text_core tare_pthreadpool)
endif()

# The headers in the oldest languages that they promise, as an app would compile them.
add_executable(c_test c_test.c cpp17_check.cc)
set_target_properties(c_test PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF CXX_STANDARD 17 CXX_EXTENSIONS OFF)
target_compile_options(c_test PRIVATE -Wall -Wextra -Wpedantic -Werror $<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions>)
target_link_libraries(c_test PRIVATE tare_shared)
add_dependencies(tests c_test)
add_test(NAME c_test COMMAND c_test "${CMAKE_CURRENT_BINARY_DIR}/c_test.tare")

# Swift imports C through Clang's modules.
find_program(TARE_CLANG clang)
if(TARE_CLANG)
  add_test(NAME module_map
           COMMAND "${TARE_CLANG}" -fsyntax-only -Wall -Werror -fmodules "-I${PROJECT_SOURCE_DIR}/runtime/include"
                   "-fmodule-map-file=${PROJECT_SOURCE_DIR}/runtime/include/tare/module.modulemap"
                   "-fmodules-cache-path=${CMAKE_CURRENT_BINARY_DIR}/modules" "${CMAKE_CURRENT_SOURCE_DIR}/module_check.m")
else()
  message(STATUS "The module map is not tested: clang was not found")
endif()
