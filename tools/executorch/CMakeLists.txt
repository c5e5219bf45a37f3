tare_program(tare-executorch SOURCES host.cc main.cc LINKS tare_tools tare_executorch_wheel ${CMAKE_DL_LIBS})
target_include_directories(tare-executorch PRIVATE "${PROJECT_SOURCE_DIR}/runtime/include")
target_compile_definitions(tare-executorch PRIVATE TARE_BACKEND_LIBRARY="$<TARGET_FILE:tare_executorch>")
# These register their operators when loaded, and no symbol of theirs is named.
target_link_libraries(tare-executorch PRIVATE -Wl,--no-as-needed
                      "${TARE_EXECUTORCH_ROOT}/lib/libexecutorch_kernels_optimized.so"
                      "${TARE_EXECUTORCH_ROOT}/lib/libexecutorch_kernels_quantized.so" -Wl,--as-needed)
# The stock delegate must not find Tare's XNNPACK or cpuinfo in this program.
target_link_options(tare-executorch PRIVATE -Wl,--exclude-libs,ALL -Wl,--gc-sections)
add_dependencies(tare-executorch tare_executorch)
