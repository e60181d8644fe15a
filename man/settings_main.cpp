// Prints the entries of [train] for drover.toml.5.md. `./dev manual` puts them there.

#include <cstdio>

#include "catalog/settings_text.hpp"

int main() {
  return std::fputs(drover::catalog::settings_for_manual().c_str(), stdout) < 0 ? 1 : 0;
}
