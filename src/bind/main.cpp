#include "base/files.hpp"
#include "bind/wrapper.hpp"

int main(int argc, char** argv, char** envp) {
  using namespace shunter;
  if (argc < 1) return exit_wrapper_error;
  return run_wrapper(Strings(argv + 1, argv + argc), base_name(argv[0]) == "gpurun", Environment::capture(envp));
}
