tare_library(tare_native_linear SOURCES paged_attention.cc quantized_linear.cc LINKS tare_kernels)
tare_keep_target_fast(tare_native_linear)
# Only the header: the final program brings the pool's code, which may be a host's.
target_include_directories(tare_native_linear SYSTEM PUBLIC
                           "$<TARGET_PROPERTY:tare_pthreadpool,INTERFACE_INCLUDE_DIRECTORIES>")
