// Loads the subject with dlopen, or is linked with it.
// usage: main CASE [LIBRARY]
#include <dlfcn.h>

int main(int argc, char** argv) {
  void* const library = dlopen(argc > 2 ? argv[2] : nullptr, RTLD_NOW | RTLD_LOCAL);
  void* const run_case = library != nullptr ? dlsym(library, "run_case") : nullptr;
  if (argc < 2 || run_case == nullptr) return 2;
  return reinterpret_cast<int (*)(const char*)>(run_case)(argv[1]) + dlclose(library);
}
