// A C app that links nothing but Tare.
//
//   app CACHE cold|warm

#include "checks.h"

int main(int argc, char** argv) {
  REQUIRE(argc == 3);
  RunCase(argv[1], argv[2]);
  return 0;
}
