// Compiles only if the module map offers tare.h as the module that Swift imports.

@import Tare;

tare_status OpenModel(const char* path, tare_model** model) { return tare_model_open(tare_path(path), 0, 0, model); }
