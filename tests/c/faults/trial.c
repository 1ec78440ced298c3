#include <execinfo.h>
#include <ftw.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "scenario.h"

enum { MOST_FRAMES = 24, MOST_FUNCTIONS = 512, MOST_LINES = 1024, MOST_ACTIONS = 256, MOST_STAGES = 4 };

/* A listener or an exporter rightly has its callers wait for a shortage to pass, so even a lasting one does. */
enum { SHORTAGE_NS = 250000000 };

struct stack {
  int depth;
  void *frames[MOST_FRAMES];
};

/* What a trial's process leaves for the suite's. */
static struct findings {
  struct outcome {
    _Atomic int64_t requests[RESOURCE_COUNT];
    atomic_bool injected, complained;
    struct stack at_fault, at_death;
    char complaint[1024];
  } latest;
  struct requests usual[RESOURCE_COUNT];
  uint64_t usual_hashes[MOST_LINES];
  bool reached[MOST_FUNCTIONS];
} *findings;

const char *trial_folder;
atomic_int callbacks_due;

static struct fault chosen;
static atomic_bool armed;
static _Atomic int64_t passes_at_ns;
static _Atomic int64_t held[HOLDING_COUNT];
static _Thread_local int spared;

static _Thread_local jmp_buf ways_out[MOST_STAGES];
static _Thread_local int depth;
static _Thread_local size_t action_count;
static _Thread_local struct {
  keel_status (*run)(void *handle);
  void *handle;
} actions[MOST_ACTIONS];

static uint64_t hash_of(const void *data, size_t bytes) {
  uint64_t hash = bytes;
  for (size_t i = 0; i < bytes; ++i) hash = (hash ^ ((const uint8_t *)data)[i]) * 1099511628211U;
  return hash;
}

/* NOLINTNEXTLINE(bugprone-signal-handler): backtrace() is safe once the unwinder has been loaded. */
static void note_stack(struct stack *stack) { stack->depth = backtrace(stack->frames, MOST_FRAMES); }

static void note_place(enum resource resource, int64_t number) {
  static _Atomic uint64_t seen[2 * MOST_PLACES];
  struct stack stack;
  note_stack(&stack);
  const uint64_t hash = hash_of(stack.frames, stack.depth * sizeof stack.frames[0]);
  for (size_t slot = hash % COUNT(seen);; slot = (slot + 1) % COUNT(seen)) {
    uint64_t known = 0;
    if (atomic_compare_exchange_strong(&seen[slot], &known, hash)) break;
    if (known == hash) return;
  }
  struct requests *requests = &findings->usual[resource];
  const int64_t place = requests->place_count++;
  EXPECT(place < MOST_PLACES);
  requests->first_from_place[place] = number;
}

bool fault_is_due(enum resource resource) {
  if (!armed || spared) return false;
  const int64_t number = ++findings->latest.requests[resource];
  if (chosen.number == 0) note_place(resource, number);
  if (resource != chosen.resource || chosen.number == 0) return false;
  if (number != chosen.number) return chosen.lasts && number > chosen.number && now_ns() < passes_at_ns;
  note_stack(&findings->latest.at_fault);
  passes_at_ns = now_ns() + SHORTAGE_NS;
  findings->latest.injected = true;
  return true;
}

void count_held(enum holding holding, int64_t change) { held[holding] += change; }

void spare_this_thread(int change) { spared += change; }

void complain(const char *format, ...) {
  while (atomic_exchange(&findings->latest.complained, true)) pause(); /* Another thread is ending the process. */
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(findings->latest.complaint, sizeof findings->latest.complaint, format, arguments);
  va_end(arguments);
  _exit(EXIT_FAILURE);
}

void note_reached(const char *call) {
  for (size_t i = 0; chosen.number == 0 && i < function_count; ++i) {
    const size_t length = strlen(functions[i].name);
    if (strncmp(call, functions[i].name, length) == 0 && call[length] == '(') findings->reached[i] = true;
  }
}

static bool fits_the_fault(keel_status status) {
  static const keel_status usual[RESOURCE_COUNT][2] = {
      [MEMORY] = {KEEL_OUT_OF_MEMORY},
      [THREADS] = {KEEL_OUT_OF_MEMORY},
      [DESCRIPTORS] = {KEEL_LIMIT_EXCEEDED, KEEL_IO_ERROR},
      [DISK] = {KEEL_IO_ERROR, KEEL_OUT_OF_MEMORY},
      [DRIVER] = {KEEL_DEVICE_ERROR, KEEL_OUT_OF_MEMORY},
  };
  const keel_status *fitting = usual[chosen.resource];
  const bool is_the_peers = status == KEEL_PEER_LOST || status == KEEL_PEER_CLOSED;
  return is_the_peers || status == fitting[0] || status == fitting[1];
}

static bool has_failed(keel_status status, bool may_fail, const char *call, const char *place) {
  note_reached(call);
  if (!status) return false;
  if (!may_fail || !armed || !findings->latest.injected || !fits_the_fault(status) || !*keel_last_error()) {
    complain("%s: %s%s gave %s: %s", place, may_fail ? "" : "made again, ", call, keel_status_name(status),
             keel_last_error());
  }
  return true;
}

bool needs_repeating(keel_status status, bool is_repeat, const char *call, const char *place) {
  const bool failed = has_failed(status, !is_repeat, call, place);
  if (failed && chosen.lasts) give_up();
  return failed;
}

void give_up_if_failed(keel_status status, const char *call, const char *place) {
  if (has_failed(status, true, call, place)) give_up();
}

void expect_as_ever(const void *data, size_t bytes, int line, const char *place) {
  const uint64_t hash = hash_of(data, bytes);
  EXPECT(line < MOST_LINES);
  if (chosen.number == 0) findings->usual_hashes[line] = hash;
  if (findings->usual_hashes[line] != hash) complain("%s: the bytes of line %d differ from the usual", place, line);
}

void at_end_of_stage(keel_status (*action)(void *handle), void *handle) {
  EXPECT(action_count < MOST_ACTIONS);
  actions[action_count].run = action;
  actions[action_count++].handle = handle;
}

void give_up(void) { longjmp(ways_out[depth - 1], 1); }

static bool runs_to_its_end(void (*body)(void *argument), void *argument) {
  if (setjmp(ways_out[depth - 1])) return false;
  body(argument);
  return true;
}

bool attempt(void (*body)(void *argument), void *argument) {
  EXPECT(depth < MOST_STAGES);
  ++depth;
  const size_t earlier = action_count;
  const bool ended = runs_to_its_end(body, argument);
  --depth;
  while (action_count > earlier) {
    --action_count;
    const keel_status status = actions[action_count].run(actions[action_count].handle);
    if (status) complain("tidying up gave %s: %s", keel_status_name(status), keel_last_error());
  }
  return ended;
}

void stage(void (*body)(void *argument), void *argument) {
  if (attempt(body, argument)) return;
  if (chosen.lasts) give_up();
  if (!attempt(body, argument)) complain("a stage failed again after the fault had passed");
}

static void call_scenario(void *scenario) { (*(void (**)(void))scenario)(); }

static void note_death(int signal) {
  note_stack(&findings->latest.at_death);
  _exit(128 + signal);
}

static int be_the_trial(void *scenario) {
  signal(SIGABRT, note_death);
  signal(SIGALRM, note_death);
  if (!IS_SANITIZED) signal(SIGSEGV, note_death);
  const int descriptors = descriptor_count(), threads = thread_count();

  armed = true;
  const bool ended = attempt(call_scenario, scenario);
  armed = false;
  if (!ended && !attempt(call_scenario, scenario)) complain("it failed again after the fault had passed");
  if (callbacks_due != 0) complain("%d callbacks are due", callbacks_due);

  unload_library(); /* That frees its caches. */
  static const char *const names[] = {"blocks", "mapped pages", "segments", "objects of the driver"};
  for (int i = 0; i < HOLDING_COUNT; ++i) {
    if (held[i] != 0) complain("it leaked %lld %s", (long long)held[i], names[i]);
  }
  if (descriptor_count() != descriptors) complain("it leaked %d descriptors", descriptor_count() - descriptors);
  if (thread_count() != threads) complain("it leaked %d threads", thread_count() - threads);
  return EXIT_SUCCESS;
}

static const char *described(const char *title, const struct stack *stack) {
  const char *text = stack->depth > 0 ? title : "";
  char **frames = backtrace_symbols(stack->frames, stack->depth);
  for (int i = 1; frames && i < stack->depth; ++i) text = case_text("%s\n    %s", text, frames[i]);
  free(frames);
  return text;
}

static bool found_a_temporary_file;

static int clear_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
  (void)info, (void)kind;
  found_a_temporary_file |= strstr(path + place->base, ".tmp") != NULL;
  return place->level > 0 ? remove(path) : 0;
}

const char *run_trial(void (*scenario)(void), struct fault fault) {
  if (!findings) {
    findings = mmap(NULL, sizeof *findings, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (findings == MAP_FAILED || function_count > MOST_FUNCTIONS) abort();
    held[MAPPED_PAGES] = 0;
    note_stack(&findings->latest.at_fault); /* The first time loads the unwinder. */
  }
  findings->latest = (struct outcome){0};
  for (int i = 0; fault.number == 0 && i < RESOURCE_COUNT; ++i) findings->usual[i].place_count = 0;
  chosen = fault;
  const int result = in_child(be_the_trial, (void *)&scenario);
  for (int i = 0; fault.number == 0 && i < RESOURCE_COUNT; ++i) findings->usual[i].count = findings->latest.requests[i];
  found_a_temporary_file = false;
  assert_int_equal(nftw(trial_folder, clear_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
  if (result == EXIT_SUCCESS && !found_a_temporary_file) return "";

  const struct outcome *outcome = &findings->latest;
  const char *what = outcome->complaint;
  if (!*what) what = result == EXIT_SUCCESS ? "it left a temporary file" : case_text("it ended with %d", result);
  if (result > 128) what = result == 128 + SIGALRM ? "it hung" : strsignal(result - 128);
  return case_text("%s%s%s", what, described("\n  the fault was at:", &outcome->at_fault),
                   described("\n  it died at:", &outcome->at_death));
}

const struct requests *usual_requests(enum resource resource) { return &findings->usual[resource]; }

bool was_reached(const char *function) {
  for (size_t i = 0; findings && i < function_count; ++i) {
    if (strcmp(functions[i].name, function) == 0) return findings->reached[i];
  }
  return false;
}
