// list-libraries PROGRAM...: for the install step. It prints a line "NAME<tab>PATH" for each
// library that the programs bring with them, and "NAME<tab>OTHER" for each further name of one.

#include <cstdio>

#include "base/format.hpp"
#include "launcher/bundle/libraries.hpp"

int main(int argc, char** argv) {
  using namespace drover;
  using namespace drover::launcher;
  try {
    const Libraries found = find_libraries(std::vector<fs::path>(argv + 1, argv + argc));
    std::string text;
    for (const auto& [name, path] : found.files) text += strf("{}\t{}\n", name, path.native());
    for (const auto& [name, other] : found.aliases) text += strf("{}\t{}\n", name, other);
    write_all(1, text, "to stdout");
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "list-libraries: %s\n", error.what());
    return 1;
  }
}
