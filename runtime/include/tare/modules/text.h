// The module TareText. See ../module.modulemap.
#include "tare/text.h"
