add_library(tare_worker_pool OBJECT pthreadpool.cc worker_pool.cc)
tare_configure(tare_worker_pool)
tare_keep_target_fast(tare_worker_pool)
target_include_directories(tare_worker_pool SYSTEM PRIVATE
                           "$<TARGET_PROPERTY:tare_pthreadpool,INTERFACE_INCLUDE_DIRECTORIES>")
target_link_libraries(tare_worker_pool PRIVATE tare_cpuinfo)

# Objects are linked before libraries, so these take the place of pthreadpool's own code. A shared XNNPACK is bound to
# that code already, and must be given a pool of its making.
if(NOT TARE_XNNPACK_IS_SHARED)
  target_link_libraries(tare_pthreadpool INTERFACE "$<TARGET_OBJECTS:tare_worker_pool>" tare_cpuinfo Threads::Threads)
endif()
