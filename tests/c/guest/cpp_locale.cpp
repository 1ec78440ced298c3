// What a host in C++ does first. It is a module so that the suites stay programs in C, with no libstdc++ of their own.
#include <locale>

extern "C" void set_global_locale(const char *name) { std::locale::global(std::locale(name)); }
