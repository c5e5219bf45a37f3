# The native files of the Python package. The target tare_python lays the whole package out in build/python, for
# PYTHONPATH. The package reaches the C API through ctypes, so nothing here depends on a Python or its version.
set(package "${CMAKE_CURRENT_BINARY_DIR}/tare")

target_compile_options(tare_command PRIVATE -fPIC)  # since its objects go into this library too
add_library(tare_python_library SHARED library.c $<TARGET_OBJECTS:tare_command>)
tare_configure(tare_python_library)
get_target_property(links tare_command LINK_LIBRARIES)
target_link_libraries(tare_python_library PRIVATE ${links})
add_dependencies(tare_python_library tare_command)
target_link_options(tare_python_library PRIVATE LINKER:--no-undefined
                    "LINKER:--version-script=${PROJECT_SOURCE_DIR}/runtime/exports.map")
set_target_properties(tare_python_library PROPERTIES OUTPUT_NAME tare_python LIBRARY_OUTPUT_DIRECTORY "${package}/lib")

tare_program(tare_python SOURCES command.c LINKS tare_python_library)
set_target_properties(tare_python PROPERTIES OUTPUT_NAME tare RUNTIME_OUTPUT_DIRECTORY "${package}/lib"
                      INSTALL_RPATH "$ORIGIN")

file(MAKE_DIRECTORY "${package}/lib")
file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/tare" tare/*.py tare/*.pyi tare/py.typed)
foreach(source ${sources})
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/tare/${source}" "${package}/${source}" SYMBOLIC)
endforeach()

set(targets tare_python tare_python_library)
if(TARGET tare_executorch_dropin)
  add_dependencies(tare_python tare_executorch_dropin)
  set(dropin libexecutorch_backend_xnnpack.so)
  file(CREATE_LINK "${PROJECT_BINARY_DIR}/lib/executorch/${dropin}" "${package}/lib/${dropin}" SYMBOLIC)
  list(APPEND targets tare_executorch_dropin)
endif()

if(SKBUILD)
  install(TARGETS ${targets} DESTINATION tare/lib)
  set(CMAKE_INSTALL_DATADIR tare/share)
  include("${PROJECT_SOURCE_DIR}/cmake/Licenses.cmake")
endif()
