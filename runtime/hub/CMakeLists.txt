# Reads the JSON files of a Hugging Face folder, for the importer and the text library.
tare_library(tare_hub
  SOURCES files.cc json_fields.cc spelling.cc split_patterns.cc tokenizer_config.cc tokenizer_folder.cc tokenizer_json.cc
          vocabulary.cc
  LINKS tare_backend)
target_include_directories(tare_hub SYSTEM PUBLIC "${TARE_JSON_INCLUDE}")
