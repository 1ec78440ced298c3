#include "checks.h"

#include <cstdio>

#include "rounds.h"

namespace keel::fuzz {

void require(bool holds, std::string_view otherwise, std::string_view input) {
  if (holds) return;
  fputs(format("Finding: {}\nInput: {:?}\nLast error: {}\n", otherwise, input, keel_last_error()).c_str(), stderr);
  abort();
}

void require_ok(keel_status status) { require(status == KEEL_OK, "a valid call failed"); }

bool accepted(keel_status status) {
  if (status == KEEL_OK) return true;
  require(status != KEEL_INTERNAL && status != KEEL_TIMEOUT, keel_status_name(status));
  require(*keel_last_error() != '\0', "a refusal has no message");
  reach(keel_last_error());
  return false;
}

keel_device *open_host() {
  const keel_attr threads = KEEL_INT_ATTR("threads", 1);
  keel_device *host = nullptr;
  require_ok(keel_device_open("host", &threads, 1, &host));
  return host;
}

const keel_attr &fact(keel_facts *facts, const char *name) {
  const keel_attr *entry = nullptr;
  require_ok(keel_facts_find(facts, name, &entry));
  return *entry;
}

Grammar::Grammar(const std::string &expression) {
  const int flags = REG_EXTENDED | REG_ICASE | REG_NOSUB;
  require(regcomp(&compiled_, format("^({})$", expression).c_str(), flags) == 0, "a bad grammar", expression);
}

bool Grammar::matches(const std::string &text) const { return regexec(&compiled_, text.c_str(), 0, nullptr, 0) == 0; }

}  // namespace keel::fuzz
