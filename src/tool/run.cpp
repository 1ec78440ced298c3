// keel run. It passes its request on as settings, and is replaced by the program, which so has its signals and status.
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>

#include "library.h"
#include "output.h"
#include "program.h"
#include "scheduling.h"
#include "shims.h"

namespace keel::tool {
namespace {

void pass_on(const Request& request) {
  const auto domain = obtain<keel_facts>(keel_domain_facts, request.domain.c_str());
  const keel_attr* name = nullptr;
  check(keel_facts_find(domain.get(), "name", &name));
  set_setting("KEEL_DOMAIN", name->text);
  if (!request.changes_something()) return;

  set_setting("KEEL_POLICY", request.share ? "share" : request.deadline_ns ? "deadline" : "priority");
  set_setting("KEEL_PRIORITY", request.priority ? fmt::to_string(*request.priority) : "");
  set_setting("KEEL_FLOOR", request.floor ? fmt::to_string(*request.floor) : "");
  set_setting("KEEL_SHARE", request.share ? fmt::to_string(*request.share) : "");
  set_setting("KEEL_DEADLINE", request.deadline_ns ? fmt::format("{}ns", *request.deadline_ns) : "");
}

}  // namespace

int run_program(const Request& request, char** program) {
  try {
    pass_on(request);
    open_host();  // A refusal to join is better heard now than once the program has loaded its model.
    if (request.with_shims) enable_shims();
  } catch (const std::exception& error) {
    complain(error.what());
    return kOwnFailure;
  }
  if (request.ranks.count > 0) return run_ranks(request.ranks, program);
  execvp(program[0], program);
  return cannot_run(program[0], errno);
}

}  // namespace keel::tool
