#include "cli/subcommand.hpp"

int main(int argc, char** argv, char** envp) {
  using namespace shunter;
  return dispatch(argc > 0 ? Strings(argv + 1, argv + argc) : Strings{}, Environment::capture(envp));
}
