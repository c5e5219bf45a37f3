# XGrammar, from the source in SOURCE, for scripts/get-xgrammar. Its own build prints its warnings, and keeps code for
# link-time optimization, which a sealed library cannot hold.
cmake_minimum_required(VERSION 3.21)
project(xgrammar CXX)

file(GLOB sources "${SOURCE}/cpp/*.cc" "${SOURCE}/cpp/converter_ext/*.cc" "${SOURCE}/cpp/support/*.cc")
add_library(xgrammar STATIC ${sources})
target_compile_features(xgrammar PRIVATE cxx_std_17)
target_include_directories(xgrammar PRIVATE "${SOURCE}/include" "${SOURCE}/3rdparty/picojson"
                           "${SOURCE}/3rdparty/dlpack/include")
# runtime/text/grammar.cc takes its messages.
target_compile_definitions(xgrammar PRIVATE XGRAMMAR_LOG_CUSTOMIZE=1 NDEBUG)
target_compile_options(xgrammar PRIVATE -Os -ffunction-sections -fdata-sections)
set_target_properties(xgrammar PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                      VISIBILITY_INLINES_HIDDEN ON)
# These run for each token.
set_source_files_properties("${SOURCE}/cpp/earley_parser.cc" "${SOURCE}/cpp/grammar_matcher.cc"
                            PROPERTIES COMPILE_OPTIONS -O2)

install(TARGETS xgrammar DESTINATION lib)
install(DIRECTORY "${SOURCE}/include/" "${SOURCE}/3rdparty/dlpack/include/" DESTINATION include)
install(FILES "${SOURCE}/LICENSE" "${SOURCE}/NOTICE" DESTINATION licenses/xgrammar)
install(FILES "${SOURCE}/3rdparty/dlpack/LICENSE" DESTINATION licenses/dlpack)
# Its notice is the comment at its top.
file(READ "${SOURCE}/3rdparty/picojson/picojson.h" picojson)
string(FIND "${picojson}" "*/" notice_end)
string(SUBSTRING "${picojson}" 0 ${notice_end} notice)
file(WRITE "${PROJECT_BINARY_DIR}/LICENSE" "${notice}*/\n")
install(FILES "${PROJECT_BINARY_DIR}/LICENSE" DESTINATION licenses/picojson)
