tare_library(tare_runtime SOURCES ports.cc threads.cc LINKS tare_backend)

if(TARE_EXECUTORCH_ROOT)
  add_subdirectory(executorch)
endif()
