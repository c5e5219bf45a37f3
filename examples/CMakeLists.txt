tare_program(tare_demo_model SOURCES make_demo_model.cc LINKS tare_shared)
set_target_properties(tare_demo_model PROPERTIES OUTPUT_NAME tare-demo-model)

tare_program(tare_example_c SOURCES run_model.c LINKS tare_shared)
tare_program(tare_example_cpp SOURCES first_launch.cc LINKS tare_static)
set_target_properties(tare_example_c tare_example_cpp PROPERTIES EXCLUDE_FROM_ALL ON)

if(TARE_BUILD_TEXT)
  tare_program(tare_example_chat SOURCES chat.c LINKS tare_text_static)
  set_target_properties(tare_example_chat PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
