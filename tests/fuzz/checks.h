// What rounds require of Keel. A finding ends the process, which then names its round.
#pragma once

#include <keel/keel.h>
#include <regex.h>

#include <string>

#include "base/error.h"

namespace keel::fuzz {

inline constexpr int64_t kPatienceNs = 50'000'000'000;

void require(bool holds, std::string_view otherwise, std::string_view input = {});
void require_ok(keel_status status);
// A refusal has a message, is not an internal error, and counts towards the target's depths.
bool accepted(keel_status status);

template <class Parse>
bool parses(Parse &&parse) {
  return accepted(guard(std::forward<Parse>(parse)));
}

keel_device *open_host();
// It lasts as long as `facts`.
const keel_attr &fact(keel_facts *facts, const char *name);

// A grammar that owes nothing to Keel's parsers: a POSIX extended expression for a whole text, in either case.
class Grammar {
 public:
  explicit Grammar(const std::string &expression);
  Grammar(const Grammar &) = delete;
  Grammar &operator=(const Grammar &) = delete;
  ~Grammar() { regfree(&compiled_); }

  [[nodiscard]] bool matches(const std::string &text) const;

 private:
  regex_t compiled_{};
};

inline constexpr const char *kBlanks = "[ \t\r\n]*";

}  // namespace keel::fuzz
