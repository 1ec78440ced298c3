// The keel command: reads its arguments, runs one subcommand and prints the result.
#include <keel/keel.h>
#include <unistd.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <array>
#include <charconv>

#include "commands.h"
#include "output.h"
#include "scheduling.h"

namespace keel::tool {
namespace {

constexpr int kFailure = 1;
constexpr int kBadUsage = 2;

CLI::AsNumberWithUnit as_nanoseconds() {
  const std::map<std::string, double> units = {{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"min", 60e9}};
  return CLI::AsNumberWithUnit(units, CLI::AsNumberWithUnit::UNIT_REQUIRED, "UNIT");
}

// Gives the options that belong to the policies "priority" (two of them), "share" and "deadline".
std::array<CLI::Option*, 4> add_terms(CLI::App& command, Request& request) {
  command.add_option("--domain", request.domain, "The domain (KEEL_DOMAIN, or else default)")->type_name("NAME");
  const auto set_deadline = [&request](double ns) { request.deadline_ns = std::llround(ns); };
  return {
      command.add_option("--priority", request.priority, "Higher work interrupts lower")
          ->check(CLI::Range(-1000, 1000)),
      command.add_option("--floor", request.floor, "The part of the device that it gets at any priority")
          ->check(CLI::Range(0.0, 0.5)),
      command.add_option("--share", request.share, "Its weight in dividing the device")->check(CLI::Range(0.01, 1e4)),
      command
          .add_option_function<double>("--deadline", set_deadline, "Each command is due after so long, such as 20ms")
          ->transform(as_nanoseconds())
          ->check(CLI::Range(0.0, 1e15).description(""))
          ->option_text("TIME"),
  };
}

// Where the program of `keel run` starts among the arguments. What follows is not for the parser to see.
int end_of_own_arguments(int argc, char** argv) {
  if (argc < 2 || std::string_view(argv[1]) != "run") return argc;
  int index = 2;
  for (; index < argc && argv[index][0] == '-' && std::string_view(argv[index]) != "--"; ++index) {
    const std::string_view option = argv[index];
    if (option != "-h" && option != "--help" && option.find('=') == std::string_view::npos) ++index;
  }
  return std::min(index, argc);
}

void add_run(CLI::App& app, Request& request, char** program, int& status) {
  CLI::App* command = app.add_subcommand("run", "Start a program that is scheduled together with others");
  command->footer("The program and its arguments come last: keel run --priority 10 -- PROGRAM [ARGUMENT...]");
  const auto [priority, floor, share, deadline] = add_terms(*command, request);
  share->excludes(priority)->excludes(floor);
  deadline->excludes(priority)->excludes(floor)->excludes(share);
  if (*program && std::string_view(*program) == "--") ++program;
  command->callback([&request, &status, program] {
    if (!*program) throw CLI::RequiredError("PROGRAM");
    status = run_program(request, program);
  });
}

Target parse_target(const std::string& text) {
  Target target;
  const char* const end = text.data() + text.size();
  auto result = std::from_chars(text.data(), end, target.pid);
  if (result.ec == std::errc() && *result.ptr == ':') result = std::from_chars(result.ptr + 1, end, target.queue);
  if (result.ec != std::errc() || result.ptr != end) {
    throw CLI::ValidationError("TARGET",
                               "expected PID or PID:QUEUE, as keel top shows them, got '" + printable(text) + "'");
  }
  return target;
}

struct TopOptions {
  std::string target;
  double interval_ns = 1e9;
  bool once = false;
  bool json = false;
};

void add_top(CLI::App& app, Request& request, TopOptions& options) {
  CLI::App* command = app.add_subcommand("top", "Watch the queues of a domain, or change one");
  command->add_option("TARGET", options.target, "PID or PID:QUEUE, to change that process or queue");
  command->add_option("--interval", options.interval_ns, "How long each look lasts (1s)")
      ->transform(as_nanoseconds())
      ->check(CLI::Range(1e6, 3600e9).description(""))
      ->option_text("TIME");
  command->add_flag("--once", options.once, "Print one look, as when the output is not a terminal");
  command->add_flag("--json", options.json, "Print one look as JSON");
  add_terms(*command, request);
  command->add_flag_callback(
             "--suspend", [&request] { request.suspended = true; }, "Stop the target's work")
      ->excludes(command->add_flag_callback("--resume", [&request] { request.suspended = false; }, "Let it go on"));
  command->callback([&] {
    if (options.target.empty() && request.changes_something()) throw CLI::RequiredError("A TARGET to change");
    if (!options.target.empty() && !request.changes_something())
      throw CLI::RequiredError("A change to TARGET, such as --priority,");
    const auto interval_ns = static_cast<int64_t>(options.interval_ns);
    if (!options.target.empty()) return steer(request, parse_target(options.target));
    const bool live = !options.once && !options.json && isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0;
    live ? top_live(request.domain, interval_ns) : print(top_once(request.domain, interval_ns, options.json));
  });
}

int run(int argc, char** argv) {
  CLI::App app("Shows Keel's devices, operators and model files, and schedules programs together.", "keel");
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

  const int own_count = end_of_own_arguments(argc, argv);
  Request request;
  TopOptions top_options;
  int status = 0;
  add_run(app, request, argv + own_count, status);
  add_top(app, request, top_options);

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

int main(int argc, char** argv) {
  try {
    return keel::tool::run(argc, argv);
  } catch (const std::exception& error) {
    keel::tool::complain(error.what());
    return keel::tool::kFailure;
  }
}
