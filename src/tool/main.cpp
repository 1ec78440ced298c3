// The keel command: reads its arguments, runs one subcommand and prints the result.
#include <keel/keel.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "commands.h"
#include "output.h"
#include "program_options.h"

namespace keel::tool {
namespace {

constexpr int kFailure = 1;
constexpr int kBadUsage = 2;

int run(int argc, char** argv) {
  CLI::App app("Shows Keel's devices, operators and model files, and schedules and profiles programs.", "keel");
  app.set_version_flag("--version", std::string("keel ") + keel_version_string(), "Print the version and exit");
  app.require_subcommand(0, 1);

  Format format = Format::text;
  const auto add_format = [&format](CLI::App* command, const char* flag, Format chosen, const char* help) {
    return command->add_flag_callback(flag, [&format, chosen] { format = chosen; }, help);
  };

  CLI::App* info_command = app.add_subcommand("info", "Drivers, devices and vendor libraries");
  add_format(info_command, "--json", Format::json, "Print JSON");
  info_command->callback([&] { print(info(format)); });

  std::optional<std::string> name;
  CLI::App* ops_command = app.add_subcommand("ops", "List the operators, or describe one");
  ops_command->add_option_function<std::string>("NAME", [&](const std::string& given) { name = given; }, "An operator");
  add_format(ops_command, "--json", Format::json, "Print JSON")
      ->excludes(add_format(ops_command, "--markdown", Format::markdown, "Print the reference page"));
  ops_command->callback([&] { print(ops(name, format)); });

  std::string path;
  bool with_constants = false;
  CLI::App* inspect_command = app.add_subcommand("inspect", "Describe a .keel model file");
  inspect_command->add_option("FILE", path, "A model file")->required();
  inspect_command->add_flag("--constants", with_constants, "List the constants too");
  add_format(inspect_command, "--json", Format::json, "Print JSON, with the constants and all of the metadata");
  inspect_command->callback([&] { print(inspect(path, with_constants, format)); });

  int status = 0;
  const int own_count = add_program_commands(app, argc, argv, status);

  try {
    app.parse(own_count, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadUsage;  // --help and --version arrive as errors too.
  }
  if (app.get_subcommands().empty()) {
    std::fputs(app.help().c_str(), stderr);
    return kBadUsage;
  }
  return status;
}

}  // namespace
}  // namespace keel::tool

// NOLINTNEXTLINE(bugprone-exception-escape): the pattern that complain() formats is checked when compiling.
int main(int argc, char** argv) {
  try {
    return keel::tool::run(argc, argv);
  } catch (const std::exception& error) {
    keel::tool::complain(error.what());
    return keel::tool::kFailure;
  }
}
