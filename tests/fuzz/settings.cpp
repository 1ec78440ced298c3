// Settings. What the manual's grammar allows is read as the C library reads it, and the rest is refused by name. Only
// the parsers are called, so no folder is searched, no group joined and no board opened.
#include "base/settings.h"

#include <cmath>
#include <cstring>
#include <filesystem>

#include "base/log.h"
#include "checks.h"
#include "comm/group/launch.h"
#include "drivers/host/threads.h"
#include "loader/folders.h"
#include "sched/terms.h"
#include "spoil.h"
#include "target.h"

namespace keel::fuzz {
namespace {

class Setting {
 public:
  Setting(const char *name, std::string_view examples)
      : name_(name), text(spoil_text(pick_text(examples), "e|E-|e308|0x|nan|inf|ms|us|µs|s|min|%|000|5|,|(x2)|$|../")) {
    setenv(name, text.c_str(), 1);
  }
  Setting(const Setting &) = delete;
  Setting &operator=(const Setting &) = delete;
  ~Setting() { unsetenv(name_); }

  [[nodiscard]] bool is_blank() const { return text.find_first_not_of(" \t\r\n") == std::string::npos; }

  template <class Parse>
  bool read(bool valid, Parse &&parse) const {
    const bool parsed = parses(std::forward<Parse>(parse));
    require(parsed == (valid || is_blank()), format("the parser and the grammar of {} disagree", name_), text);
    require(parsed || strstr(keel_last_error(), name_), "the refusal does not name the setting", text);
    if (parsed) reach(format("valid {}", name_).c_str());
    return parsed && !is_blank();
  }

 private:
  const char *name_;

 public:
  const std::string text;
};

std::string padded(std::string_view expression) { return format("{0}({1}){0}", kBlanks, expression); }

std::string number_in(std::string_view units) {
  return padded(format(R"([+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)? *({}))", units));
}

// NaN if it is not of the grammar, or no double holds it.
double quantity(const Setting &setting, const Grammar &grammar) {
  errno = 0;
  const double number = strtod(setting.text.c_str(), nullptr);
  const bool held = errno == 0 || (number != 0 && std::isfinite(number));
  return held && grammar.matches(setting.text) ? number : NAN;
}

bool has_unit(const Setting &setting, const char *unit) { return strcasestr(setting.text.c_str(), unit) != nullptr; }

void try_terms() {
  static const Grammar plain(number_in("")), percent(number_in("%?")), time(number_in("ns|us|µs|ms|s|min"));
  Terms terms;
  const auto parse = [&] { terms = ContextOptions::parse({}).process; };
  if (one_in(4)) {
    const Setting priority("KEEL_PRIORITY", "0|-5|+1000|1e3|+-5");
    const double value = quantity(priority, plain);
    if (!priority.read(std::abs(value) <= 1000 && value == std::floor(value), parse)) return;
    require(terms.priority == value, "it reads as another", priority.text);
  } else if (one_in(3)) {
    const Setting share("KEEL_SHARE", "75|0.01|10000|25%");
    const double value = quantity(share, percent);
    if (!share.read(value >= 0.01 && value <= 10000, parse)) return;
    require(terms.share == std::llround(value * 1e6), "it reads as another", share.text);
  } else if (one_in(2)) {
    const Setting floor("KEEL_FLOOR", "0|0.1|0.001|0.0009|50 %");
    const double value = quantity(floor, percent) * (has_unit(floor, "%") ? 0.01 : 1);
    if (!floor.read(value == 0 || (value >= 0.001 && value <= 0.5), parse)) return;
    require(terms.floor == std::llround(value * 1e6), "it reads as another", floor.text);
  } else {
    const Setting deadline("KEEL_DEADLINE", "20ms|1.5 S|500us|3µs|7ns|2min|1e-10s");
    double scale = 1e9;
    for (const auto &[unit, ns] : {std::pair{"ns", 1.0}, {"us", 1e3}, {"µs", 1e3}, {"ms", 1e6}, {"min", 60e9}}) {
      if (has_unit(deadline, unit)) scale = ns;
    }
    const double value = quantity(deadline, time) * scale;
    const bool whole = scale > 1 || value == std::floor(value);
    if (!deadline.read(value == 0 || (value >= 0.5 && value <= 1e15 && whole), parse)) return;
    require(terms.deadline_ns == std::llround(value), "it reads as another", deadline.text);
  }
  require(terms.valid(), "the scheduler would not take them");
}

// -1 if it is none.
int64_t count_in(const Setting &setting) {
  static const Grammar whole(padded("-?[0-9]+"));
  return whole.matches(setting.text) ? strtoll(setting.text.c_str(), nullptr, 10) : -1;
}

void try_threads() {
  const Setting others(pick({"OMP_NUM_THREADS", "MPI_LOCALNRANKS", "SLURM_STEP_TASKS_PER_NODE", "KEEL_SIZE"}),
                       "1|4,2|4(x2)");
  const Setting threads("KEEL_THREADS", " |0|2|1024");
  const int64_t count = count_in(threads);
  int32_t chosen = 1;
  const bool given = threads.read(count >= 0 && count <= 1024, [&] { chosen = host::default_threads(); });
  require(given && count > 0 ? chosen == count : chosen >= 1 && chosen <= 1024, "a wrong count", threads.text);
}

void try_ranks() {
  setenv("KEEL_GROUP", "never-joined", 1);
  const Setting size("KEEL_SIZE", "1|4|256"), rank("KEEL_RANK", "0|3|255");
  comm::Launch launch;
  const bool parsed = parses([&] { launch = comm::find_launch(Deadline::never()); });
  unsetenv("KEEL_GROUP");
  const std::string both = rank.text + " of " + size.text;
  require(parsed == (count_in(rank) >= 0 && count_in(rank) < count_in(size) && count_in(size) <= 256),
          "the parser and the grammar of ranks disagree", both);
  require(!parsed || (launch.rank == count_in(rank) && launch.size == count_in(size)), "it reads as another", both);
  if (parsed) reach("valid KEEL_RANK");
}

void try_choices() {
  static const Grammar levels(padded("off|error|warning|info|debug")), policies(padded("priority|share|deadline"));
  if (one_in(2)) {
    const Setting level("KEEL_LOG", "off|Error|warning|INFO|debug");
    level.read(levels.matches(level.text), check_log_setting);
    return;
  }
  const Setting policy("KEEL_POLICY", "priority|Share|DEADLINE");
  const Policy *chosen = nullptr;
  if (!policy.read(policies.matches(policy.text), [&] { chosen = ContextOptions::parse({}).first_policy; })) return;
  require(has_unit(policy, chosen->name), "it reads as another", policy.text);
}

// The runtime folder does not exist, so every path through it leads nowhere.
void try_a_domain() {
  static const Grammar names(padded("[a-z0-9_.-]{1,64}"));
  setenv("XDG_RUNTIME_DIR", std::filesystem::current_path().c_str(), 1);
  const Setting domain("KEEL_DOMAIN", "default|night-batch_2.0|..");
  keel_facts *facts = nullptr;
  const bool parsed = accepted(keel_domain_facts(nullptr, &facts));
  require(parsed == (names.matches(domain.text) || domain.is_blank()), "the parser and the grammar disagree",
          domain.text);
  if (parsed) reach("valid KEEL_DOMAIN");
  keel_facts_release(facts);
}

void try_folders() {
  const Setting inner("INNER", "/opt|relative"), path("KEEL_PLUGIN_PATH", "/a:/b|$INNER/lib:.::$:$UNSET/lib|lib");
  for (const std::filesystem::path &folder : absolute_folders(path.text)) {
    require(folder.is_absolute(), "the working folder would be searched", path.text);
    reach("valid KEEL_PLUGIN_PATH");
  }
}

void try_a_setting() {
  pick({try_terms, try_terms, try_terms, try_terms, try_threads, try_ranks, try_choices, try_a_domain, try_folders})();
}

constexpr const char *kSettingDepths[] = {
    "valid KEEL_PRIORITY",   "KEEL_PRIORITY:", "valid KEEL_SHARE",   "KEEL_SHARE:",   "valid KEEL_FLOOR",  "at least",
    "valid KEEL_DEADLINE",   "KEEL_DEADLINE:", "valid KEEL_THREADS", "KEEL_THREADS:", "valid KEEL_RANK",   "KEEL_RANK:",
    "valid KEEL_POLICY",     "KEEL_POLICY:",   "valid KEEL_LOG",     "KEEL_LOG:",     "valid KEEL_DOMAIN", "domain:",
    "valid KEEL_PLUGIN_PATH"};

}  // namespace

const Target kSettings{"settings", 4000, try_a_setting, kSettingDepths};

}  // namespace keel::fuzz
