#include "callbacks.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

#include "asserts.h"
#include "objects.h"

bool await_post(sem_t *semaphore) {
  struct timespec deadline;
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_sec += PATIENCE / A_SECOND;
  return TEMP_FAILURE_RETRY(sem_timedwait(semaphore, &deadline)) == 0;
}

static keel_status wait_at_gate(void *user, keel_status status) {
  struct gate *gate = user;
  (void)status;
  sem_post(&gate->entered);
  return await_post(&gate->opened) ? KEEL_OK : KEEL_INTERNAL;
}

void open_gate(struct gate *gate) { sem_post(&gate->opened); }

static void open_deferred(void *gate) { open_gate(gate); }

struct gate *hold_queue(keel_queue *queue) {
  struct gate *gate = NEW(struct gate);
  sem_init(&gate->entered, 0, 0);
  sem_init(&gate->opened, 0, 0);
  assert_ok(keel_queue_callback(queue, wait_at_gate, gate, &gate->event));
  keep_event(gate->event);
  defer(open_deferred, gate);
  assert_true(await_post(&gate->entered));
  return gate;
}

static keel_status testify(void *user, keel_status status) {
  static atomic_int turns;
  struct witness *witness = user;
  witness->status = status;
  witness->turn = ++turns;
  ++witness->calls;
  return witness->answer;
}

struct witness *submit_witness(keel_queue *queue, keel_status answer) {
  struct witness *witness = NEW(struct witness);
  witness->answer = answer;
  assert_ok(keel_queue_callback(queue, testify, witness, &witness->event));
  keep_event(witness->event);
  return witness;
}

struct owner *new_owner(void) {
  struct owner *owner = NEW(struct owner);
  sem_init(&owner->released, 0, 0);
  return owner;
}

void note_release(void *owner) {
  ++((struct owner *)owner)->releases;
  sem_post(&((struct owner *)owner)->released);
}

keel_tensor *lend(keel_device *device, keel_tensor *tensor, uint32_t flags, struct owner *owner) {
  keel_tensor_desc desc = describe(tensor);
  desc.flags = flags;
  keel_tensor *result = NULL;
  assert_ok(keel_tensor_wrap(device, &desc, owner ? note_release : NULL, owner, &result));
  return keep_tensor(result);
}
