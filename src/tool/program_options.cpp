#include "program_options.h"

#include <keel/group.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <array>
#include <charconv>

#include "output.h"
#include "profile.h"
#include "scheduling.h"

namespace keel::tool {
namespace {

struct TopOptions {
  std::string target;
  double interval_ns = 1e9;
  bool once = false;
  bool json = false;
};

struct State {
  explicit State(int& exit_status) : status(exit_status) {}

  int& status;
  char** program = nullptr;
  Request request;
  TopOptions top;
  ProfileOptions profile;
};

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

void add_ranks(CLI::App& command, Ranks& ranks) {
  CLI::Option* count = command.add_option("-n,--ranks", ranks.count, "Start so many copies, as the ranks of a group")
                           ->check(CLI::Range(1, KEEL_MAX_MACHINE_RANKS));
  command.add_flag("--bind", ranks.bind, "Keep each rank to its own share of the cores")->needs(count);
  command.add_flag("--keep-going", ranks.keep_going, "Let the other ranks go on when one fails")->needs(count);
  command.add_option("--grace", ranks.grace_ns, "How long a rank that is told to end has before it is killed (3s)")
      ->transform(as_nanoseconds())
      ->check(CLI::Range(0.0, 1e15).description(""))
      ->option_text("TIME")
      ->needs(count);
}

void add_run(CLI::App& app, State& state) {
  CLI::App* command = app.add_subcommand("run", "Start a program that is scheduled together with others");
  command->footer("The program and its arguments come last: keel run --priority 10 -- PROGRAM [ARGUMENT...]");
  const auto [priority, floor, share, deadline] = add_terms(*command, state.request);
  share->excludes(priority)->excludes(floor);
  deadline->excludes(priority)->excludes(floor)->excludes(share);
  add_ranks(*command, state.request.ranks);
  command->add_flag_callback(
      "--no-shims", [&state] { state.request.with_shims = false; }, "Leave its OpenCL and ACL calls unscheduled");
  command->callback([&state] {
    if (!*state.program) throw CLI::RequiredError("PROGRAM");
    state.status = run_program(state.request, state.program);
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

void add_profile(CLI::App& app, State& state) {
  CLI::App* command = app.add_subcommand("profile", "Run a program, and say where its operators' time went");
  command->footer("The program and its arguments come last: keel profile -o trace.json -- PROGRAM [ARGUMENT...]");
  ProfileOptions& options = state.profile;
  command->add_option("-o,--output", options.output, "Write a trace that Perfetto opens")->type_name("FILE");
  command->add_flag("--json", options.json, "Print the table as one line of JSON");
  CLI::Option* capacity =
      command->add_option("--capacity", options.capacity, "The most that each process records (256MiB)")
          ->transform(CLI::AsSizeValue(true))
          ->option_text("BYTES");
  CLI::Option* record =
      command->add_option("--record", options.record, "Some of commands,nodes,messages,memory,marks (all)")
          ->type_name("LIST");
  command->add_option("--from", options.from, "Run nothing, and read the recordings in a folder")
      ->type_name("FOLDER")
      ->excludes(capacity)
      ->excludes(record);
  command->callback([&state, &options] {
    if (options.from && *state.program) throw CLI::ExcludesError("--from", "PROGRAM");
    if (!options.from && !*state.program) throw CLI::RequiredError("PROGRAM");
    state.status = options.from ? profile_folder(options) : profile_program(options, state.program);
  });
}

// Where the program starts among the arguments. What follows is not for the parser to see.
int end_of_own_arguments(CLI::App& app, int argc, char** argv) {
  if (argc < 2 || (std::string_view(argv[1]) != "run" && std::string_view(argv[1]) != "profile")) return argc;
  const CLI::App* const command = app.get_subcommand(argv[1]);
  int index = 2;
  for (; index < argc && argv[index][0] == '-' && std::string_view(argv[index]) != "--"; ++index) {
    const CLI::Option* const option = command->get_option_no_throw(argv[index]);
    if (option && option->get_items_expected_max() > 0) ++index;
  }
  return std::min(index, argc);
}

}  // namespace

int add_program_commands(CLI::App& app, int argc, char** argv, int& status) {
  static State state(status);  // The parser refers to it.
  add_run(app, state);
  add_top(app, state.request, state.top);
  add_profile(app, state);
  const int own_count = end_of_own_arguments(app, argc, argv);
  state.program = argv + own_count + (own_count < argc && std::string_view(argv[own_count]) == "--" ? 1 : 0);
  return own_count;
}

}  // namespace keel::tool
