// The module TareImport. See ../module.modulemap.
#include "tare/import.h"
#if __has_include("tare/text.h")
#include "tare/text.h"
#endif
