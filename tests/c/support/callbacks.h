/* Callbacks with which a case holds Keel at a known point, or sees what it did, without sleeping. */
#ifndef TESTS_CALLBACKS_H
#define TESTS_CALLBACKS_H

#include <keel/keel.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Waits for a post, for at most PATIENCE. */
bool await_post(sem_t *semaphore);

/* A callback that holds its queue until open_gate(), or until the case ends. */
struct gate {
  sem_t entered, opened;
  keel_event *event;
};
/* Submits a gate, and waits until its callback is running. */
struct gate *hold_queue(keel_queue *queue);
void open_gate(struct gate *gate);

/* A callback that notes how it was called. */
struct witness {
  atomic_int calls;
  atomic_int status; /* What it was told. */
  atomic_int turn;   /* Rises from each call of any witness to the next. */
  keel_status answer;
  keel_event *event;
};
struct witness *submit_witness(keel_queue *queue, keel_status answer);

/* Counts the calls of a keel_release_fn. */
struct owner {
  atomic_int releases;
  sem_t released;
};
struct owner *new_owner(void);
void note_release(void *owner);
/* Wraps the memory of `tensor` once more, on `device`, to learn when Keel lets go of the result. */
keel_tensor *lend(keel_device *device, keel_tensor *tensor, uint32_t flags, struct owner *owner);

#endif
