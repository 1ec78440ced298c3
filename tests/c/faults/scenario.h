/*
 * What scenarios are written with. They run in a trial's process, on any thread, and so cannot use cmocka's assertions.
 *
 * A call may fail only after a fault has been injected, with a status that fits and a message.
 */
#ifndef TESTS_SCENARIO_H
#define TESTS_SCENARIO_H

#include "trial.h"

/* Defines a case that runs its body with each fault in turn. */
#define SCENARIO(name)                           \
  static void play_##name(void);                 \
  TEST(name) { fail_each_in_turn(play_##name); } \
  static void play_##name(void)

void fail_each_in_turn(void (*scenario)(void));

/* For a call that changes nothing when it fails. Once the fault has passed it is made again, and must succeed. */
#define MUST(call)                                                                    \
  for (bool again = false; needs_repeating(call, again, #call, HERE); again = true) { \
  }
/* For one whose failure may leave a queue, link or group failed. It gives up the stage. */
#define TRY(call) give_up_if_failed(call, #call, HERE)

#define EXPECT(condition) ((condition) ? (void)0 : complain("%s: expected %s", HERE, #condition))
/* The bytes are those that this line had in the trial without a fault. */
#define EXPECT_AS_EVER(data, bytes) expect_as_ever(data, bytes, __LINE__, HERE)

/* Declares a handle, has `call` make it, and releases it when the stage ends. */
#define MAKE(kind, name, call) MAKE_WITH(MUST, kind, name, call)
#define TRY_TO_MAKE(kind, name, call) MAKE_WITH(TRY, kind, name, call)
#define MAKE_WITH(HOW, kind, name, call)                                \
  keel_##kind *name = NULL; /* NOLINT(bugprone-macro-parentheses) */    \
  HOW(call);                                                            \
  at_end_of_stage((keel_status(*)(void *))keel_##kind##_release, name); \
  MUST(keel_##kind##_retain(name));                                     \
  MUST(keel_##kind##_release(name))

#define TEXT_OF(number) #number
#define PLACE(line) __FILE__ ":" TEXT_OF(line)
#define HERE PLACE(__LINE__)

/* The macros do this for the call that they are given. */
void note_reached(const char *call);
bool needs_repeating(keel_status status, bool is_repeat, const char *call, const char *place);
void give_up_if_failed(keel_status status, const char *call, const char *place);
void expect_as_ever(const void *data, size_t bytes, int line, const char *place);
_Noreturn void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Actions run last to first, with the fault still in force, and must succeed. */
void at_end_of_stage(keel_status (*action)(void *handle), void *handle);
/* Runs a stage. False if it gave up. */
bool attempt(void (*body)(void *argument), void *argument);
_Noreturn void give_up(void);
/* Likewise, and repeats it once the fault has passed, so that what was made outside it has to work afterwards. */
void stage(void (*body)(void *argument), void *argument);

/* Each call that takes a callback adds 1 when it succeeds, and each callback takes 1 away. A trial must end with 0. */
extern atomic_int callbacks_due;
void settle_release(void *unused);
keel_status settle_callback(void *unused, keel_status status);

/* These last until the stage ends. */
keel_device *some_device(const char *name, const keel_attr *options, size_t count);
/* Of f32, holding `first`, `first + 1` and so on. */
keel_tensor *some_tensor(keel_device *device, float first, const int64_t *shape, size_t rank);
/* The elements are `first`, `first + step` and so on. */
void expect_progression(keel_tensor *tensor, float first, float step);
void expect_same_bits_as_ever(keel_tensor *tensor, int line);

#endif
