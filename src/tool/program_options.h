// The options of the subcommands that deal with other programs: run, top and profile.
#pragma once

#include <CLI/App.hpp>

namespace keel::tool {

// Gives how many of the arguments the parser is to see; the rest are a program's. Parsing sets `status`. Call it once.
int add_program_commands(CLI::App& app, int argc, char** argv, int& status);

}  // namespace keel::tool
