tare_program(tare_demo_model SOURCES make_demo_model.cc LINKS tare_shared)
set_target_properties(tare_demo_model PROPERTIES OUTPUT_NAME tare-demo-model)

tare_program(tare_example_c SOURCES run_model.c LINKS tare_shared)
tare_program(tare_example_cpp SOURCES first_launch.cc LINKS tare_static)
set_target_properties(tare_example_c tare_example_cpp PROPERTIES EXCLUDE_FROM_ALL ON)

if(TARE_BUILD_TEXT)
  tare_program(tare_example_chat SOURCES chat.c LINKS tare_text_static)
  tare_program(tare_example_tool SOURCES call_a_tool.cc LINKS tare_text_shared)
  tare_program(tare_example_import SOURCES import_and_chat.cc LINKS tare_import_static)
  target_include_directories(tare_example_tool SYSTEM PRIVATE "${TARE_JSON_INCLUDE}")
  set_target_properties(tare_example_chat tare_example_tool tare_example_import PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
