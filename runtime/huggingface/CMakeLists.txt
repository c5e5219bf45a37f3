# Reads the JSON files of a Hugging Face folder, for the importer and the text library.
tare_library(tare_huggingface
  SOURCES files.cc json_fields.cc split_patterns.cc token_bytes.cc tokenizer_config.cc tokenizer_folder.cc
          tokenizer_json.cc vocabulary.cc
  LINKS tare_backend)
target_include_directories(tare_huggingface SYSTEM PUBLIC "${TARE_JSON_INCLUDE}")
