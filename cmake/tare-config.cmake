# Defines tare::tare (static), tare::shared and, if they were built, tare::text, tare::text_shared, tare::import,
# tare::import_shared and tare::executorch.

if(TARGET tare::tare)
  return()
endif()
include("${CMAKE_CURRENT_LIST_DIR}/tare-targets.cmake")

# The app's own ExecuTorch, which must follow Tare on the link line.
if(TARGET tare::executorch AND TARE_EXECUTORCH_TARGETS)
  set_property(TARGET tare::executorch APPEND PROPERTY INTERFACE_LINK_LIBRARIES ${TARE_EXECUTORCH_TARGETS})
endif()
