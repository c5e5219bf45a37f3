// The module Tare. See ../module.modulemap.
#include "tare/tare.h"
