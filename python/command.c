// The `tare` command of a wheel. Its code is in the package's library.

int tare_python_command(int argc, char** argv);  // NOLINT(*-identifier-naming)

int main(int argc, char** argv) { return tare_python_command(argc, argv); }
