tare_library(tare_executorch_runner SOURCES host.cc LINKS tare_tools tare_executorch_wheel ${CMAKE_DL_LIBS})
target_include_directories(tare_executorch_runner PUBLIC "${PROJECT_SOURCE_DIR}/runtime/include")
target_compile_definitions(tare_executorch_runner INTERFACE TARE_BACKEND_LIBRARY="$<TARGET_FILE:tare_executorch>")
# These register their operators when loaded, and no symbol of theirs is named.
target_link_libraries(tare_executorch_runner INTERFACE -Wl,--no-as-needed
                      "${TARE_EXECUTORCH_ROOT}/lib/libexecutorch_kernels_optimized.so"
                      "${TARE_EXECUTORCH_ROOT}/lib/libexecutorch_kernels_quantized.so" -Wl,--as-needed)
# The stock delegate must not find Tare's XNNPACK or cpuinfo in the program.
target_link_options(tare_executorch_runner INTERFACE -Wl,--exclude-libs,ALL -Wl,--gc-sections)

tare_program(tare-executorch SOURCES main.cc LINKS tare_executorch_runner)
target_compile_options(tare-executorch PRIVATE -O1)
add_dependencies(tare-executorch tare_executorch)
