# An app's project, which scripts/test-package copies out of the checkout and builds.
#
#   TARE_URL         a git URL to fetch Tare from; without it, Tare is found installed
#   APP_XNNPACK      the prefix of the app's own XNNPACK
#   APP_EXECUTORCH   the executorch folder of the wheel, which stands in for the app's own ExecuTorch
#   APP_LENDS_XNNPACK  name the app's XNNPACK so that Tare builds on it
cmake_minimum_required(VERSION 3.21)
project(app C CXX)

function(import_archive name file)
  add_library(${name} STATIC IMPORTED)
  set_target_properties(${name} PROPERTIES IMPORTED_LOCATION "${APP_XNNPACK}/lib/${file}" INTERFACE_LINK_LIBRARIES
                        "${ARGN}" INTERFACE_INCLUDE_DIRECTORIES "${APP_XNNPACK}/include")
endfunction()

set(own app_)
if(APP_LENDS_XNNPACK)
  set(own "")
endif()
import_archive(${own}pthreadpool libpthreadpool.a -pthread)
import_archive(${own}cpuinfo libcpuinfo.a -pthread)
import_archive(microkernels libmicrokernels-prod.a m)
import_archive(${own}XNNPACK libXNNPACK.a microkernels ${own}pthreadpool ${own}cpuinfo stdc++)

if(APP_EXECUTORCH)
  add_library(executorch SHARED IMPORTED)
  set_target_properties(executorch PROPERTIES IMPORTED_LOCATION "${APP_EXECUTORCH}/lib/libexecutorch.so")
  target_include_directories(executorch INTERFACE "${APP_EXECUTORCH}/include"
                             "${APP_EXECUTORCH}/include/executorch/runtime/core/portable_type/c10")
  target_compile_definitions(executorch INTERFACE C10_USING_CUSTOM_GENERATED_MACROS ET_EVENT_TRACER_ENABLED)
  add_library(extension_threadpool SHARED IMPORTED)
  set_target_properties(extension_threadpool PROPERTIES
                        IMPORTED_LOCATION "${APP_EXECUTORCH}/lib/libexecutorch_threadpool.so")
  set(TARE_EXECUTORCH_TARGETS executorch extension_threadpool)
endif()

if(TARE_URL)
  include(FetchContent)
  FetchContent_Declare(tare GIT_REPOSITORY "${TARE_URL}" GIT_TAG main)
  FetchContent_MakeAvailable(tare)
else()
  find_package(tare 0.1 REQUIRED)
endif()

add_library(checks OBJECT checks.c)

function(app name)
  cmake_parse_arguments(arg "" "" "SOURCES;LINKS" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE checks ${arg_LINKS})
endfunction()

app(static_app SOURCES app.c run_case.c LINKS tare::tare)
app(shared_app SOURCES app.c run_case.c LINKS tare::shared)
app(linear_only_app SOURCES linear_only_app.c LINKS tare::tare)

if(TARGET tare::text)
  add_executable(chat chat.c)
  target_link_libraries(chat PRIVATE tare::text)
endif()

if(TARGET tare::import)
  app(import_app SOURCES import_app.c LINKS tare::import)
endif()
if(TARGET tare::import AND TARGET tare::text)
  app(static_chat_app SOURCES chat_app.cc LINKS tare::import)
  app(shared_chat_app SOURCES chat_app.cc LINKS tare::import_shared)
  set_target_properties(static_chat_app shared_chat_app PROPERTIES CXX_STANDARD 17)
endif()

# These export their XNNPACK, so a library that left its own calls open would bind to it.
app(static_beside_xnnpack SOURCES beside_xnnpack.c run_case.c LINKS ${own}XNNPACK tare::tare)
app(shared_beside_xnnpack SOURCES beside_xnnpack.c run_case.c LINKS ${own}XNNPACK tare::shared)
set_target_properties(static_beside_xnnpack shared_beside_xnnpack PROPERTIES ENABLE_EXPORTS ON)

if(APP_EXECUTORCH)
  app(executorch_app SOURCES executorch_app.cc LINKS tare::executorch ${CMAKE_DL_LIBS})
  target_compile_features(executorch_app PRIVATE cxx_std_17)
  target_compile_definitions(executorch_app PRIVATE STOCK="${APP_EXECUTORCH}/lib/libexecutorch_backend_xnnpack.so")
endif()
