// Runs one target's rounds in the working folder, which is its own. scripts/fuzz is the way to start it.
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>

#include "base/settings.h"
#include "base/time.h"
#include "checks.h"
#include "model_file.h"
#include "spoil.h"
#include "target.h"

namespace keel::fuzz {
namespace {

constexpr unsigned kRoundSeconds = 60;
constexpr const char *kModelDepths[] = {"it loaded", "it ran", "JSON", "expected"};
constexpr Target kModels{"models", 20000, try_a_model_file, kModelDepths, open_model_files, close_model_files};
constexpr const Target *kTargets[] = {
    &kModels,     &kTokens,  &kAddresses, &kSettings, &kOptions, &kTraces,
    &kLinks,      &kSharing, &kMeetings,  &kLetters,  &kBoard,   &kFarLetters,
#ifdef KEEL_HAS_TCP
    &kFrames,
#endif
#ifdef KEEL_CANN_DOUBLE
    &kHcclFrames,
#endif
};

const Target *target = nullptr;
std::vector<int64_t> reached;
std::array<char, 128> last_words;

void say_last_words(int signal) {
  if (signal == SIGALRM) (void)!write(STDERR_FILENO, "A hang. ", 8);
  (void)!write(STDERR_FILENO, last_words.data(), strlen(last_words.data()));
  _exit(EXIT_FAILURE);
}

// The 64th free descriptor, which any that is left open moves up.
int descriptor_mark() {
  std::array<int, 64> copies{};
  for (int &copy : copies) copy = dup(STDERR_FILENO);
  for (const int copy : copies) close(copy);
  return copies.back();
}

int run(int64_t seconds, int64_t first) {
  reached.resize(target->depths.size());
  const int descriptors = descriptor_mark();
  const int64_t end_ns = now_ns() + seconds * 1'000'000'000;
  int64_t round = first;
  target->open();
  for (; seconds > 0 ? now_ns() < end_ns : round < first + target->short_run; ++round) {
    snprintf(last_words.data(), last_words.size(), "To repeat it: scripts/fuzz %s 0 %jd\n", target->name, round);
    alarm(kRoundSeconds);
    begin_round(round);
    target->round();
  }
  target->close();
  alarm(0);
  // The thread that serves importers closes its own just after the last has gone.
  for (const Deadline give_up = Deadline::after(kPatienceNs); descriptor_mark() != descriptors && !give_up.passed();)
    usleep(1000);
  require(descriptor_mark() == descriptors, "descriptors were left open");

  std::string counts;
  bool deep = true;
  for (size_t i = 0; i < reached.size(); ++i) {
    append_item(counts, format("'{}' {}", target->depths[i], reached[i]));
    deep = deep && reached[i] > 0;
  }
  printf("%s: rounds %jd to %jd reached %s\n", target->name, first, round - 1, counts.c_str());
  if (deep || first != 0 || round < target->short_run) return EXIT_SUCCESS;
  fprintf(stderr, "%s: no round reached some of those\n", target->name);
  return EXIT_FAILURE;
}

}  // namespace
}  // namespace keel::fuzz

void reach(const char *outcome) {
  using namespace keel::fuzz;
  for (size_t i = 0; i < reached.size(); ++i) reached[i] += strstr(outcome, target->depths[i]) ? 1 : 0;
}

int main(int argc, char **argv) {
  using namespace keel::fuzz;
  for (const Target *known : kTargets) {
    if (argc == 1) puts(known->name);
    if (argc == 4 && strcmp(argv[1], known->name) == 0) target = known;
  }
  if (argc == 1) return EXIT_SUCCESS;
  if (!target) {
    fputs("usage: fuzz TARGET SECONDS FIRST_ROUND. With no arguments, it lists the targets.\n", stderr);
    return 2;
  }
  clearenv();  // No setting of the user's may lead a round to a domain, a launcher or a plugin.
  signal(SIGABRT, say_last_words);
  signal(SIGALRM, say_last_words);
  return run(keel::parse_integer(argv[2]).value_or(0), keel::parse_integer(argv[3]).value_or(0));
}
