# XGrammar, from the source in SOURCE, for scripts/get-xgrammar. Its own build prints its warnings, and keeps code for
# link-time optimization, which a sealed library cannot hold.
cmake_minimum_required(VERSION 3.21)
project(xgrammar CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
include_directories("${SOURCE}/include" "${SOURCE}/3rdparty/picojson" "${SOURCE}/3rdparty/dlpack/include")
add_compile_definitions(XGRAMMAR_LOG_CUSTOMIZE=1)  # runtime/text/grammar.cc takes its messages

# Its files share most of their templates, so they are compiled as three units.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
file(GLOB sources "${SOURCE}/cpp/*.cc" "${SOURCE}/cpp/converter_ext/*.cc" "${SOURCE}/cpp/support/*.cc")

# These run for each token.
set(matching "${SOURCE}/cpp/earley_parser.cc" "${SOURCE}/cpp/grammar_matcher.cc")
add_library(matching OBJECT ${matching})
target_compile_options(matching PRIVATE -O2)

# Apart from converter_ext, which has a file-local name in common with json_schema_converter.cc.
file(GLOB converters "${SOURCE}/cpp/*_converter.cc" "${SOURCE}/cpp/structural_tag.cc")
add_library(converters OBJECT ${converters})
target_compile_options(converters PRIVATE -Os)

list(REMOVE_ITEM sources ${matching} ${converters})
add_library(xgrammar STATIC $<TARGET_OBJECTS:matching> $<TARGET_OBJECTS:converters> ${sources})
target_compile_options(xgrammar PRIVATE -Os)
