# Runs chat templates.
tare_library(tare_jinja
  SOURCES decimal.cc expression_parser.cc filters.cc globals.cc interpreter.cc lexer.cc marked_string.cc methods.cc
          operators.cc predicates.cc printing.cc render.cc sequence_filters.cc statement_parser.cc value.cc
  LINKS tare_backend "${TARE_UTF8PROC_LIBRARY}")
target_include_directories(tare_jinja SYSTEM PUBLIC "${TARE_JSON_INCLUDE}" PRIVATE "${TARE_UTF8PROC_INCLUDE}")
# A chat takes a millisecond at most, so size counts for more than speed.
target_compile_options(tare_jinja PRIVATE $<$<NOT:$<CONFIG:Debug>>:-Os>)
set_target_properties(tare_jinja PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
