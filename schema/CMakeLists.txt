find_program(TARE_FLATC flatc NO_CMAKE_FIND_ROOT_PATH)
if(NOT TARE_FLATC)
  message(FATAL_ERROR "flatc was not found. Install it (Debian: flatbuffers-compiler), or set TARE_FLATC to its path.")
endif()
tare_find_headers(TARE_FLATBUFFERS_INCLUDE flatbuffers/flatbuffers.h libflatbuffers-dev)

set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
foreach(schema executorch_data executorch_program packed_model tare_model tokenizer xnnpack_payload)
  set(header "${generated}/${schema}_generated.h")
  add_custom_command(OUTPUT "${header}" DEPENDS ${schema}.fbs
                     COMMAND "${TARE_FLATC}" --cpp --scoped-enums -o "${generated}"
                             "${CMAKE_CURRENT_SOURCE_DIR}/${schema}.fbs")
  list(APPEND headers "${header}")
endforeach()

add_library(tare_schema INTERFACE ${headers})
target_include_directories(tare_schema SYSTEM INTERFACE "${generated}" "${TARE_FLATBUFFERS_INCLUDE}")
