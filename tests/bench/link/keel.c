/* Arguments: RANK ADDRESS [shareable]. Rank 0 listens. */
#include <keel/keel.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine.h"

#define PATIENCE INT64_C(30000000000)

static keel_link *link;
static keel_device *host; /* Only for shareable memory. */
static keel_event *events[ENGINE_SLOTS];

static void check(keel_status status) {
  if (status == KEEL_OK) return;
  fprintf(stderr, "%s\n", keel_last_error());
  exit(EXIT_FAILURE);
}

int engine_open(char **arguments) {
  const int rank = atoi(arguments[0]);
  keel_listener *listener = NULL;
  keel_event *event = NULL;
  if (rank == 0) check(keel_listener_create(arguments[1], NULL, 0, &listener));
  check(rank == 0 ? keel_listener_accept(listener, &event)
                  : keel_link_connect(arguments[1], NULL, 0, PATIENCE, &event));
  check(keel_event_link(event, PATIENCE, &link));
  keel_event_release(event);
  keel_listener_release(listener);
  if (arguments[2]) check(keel_device_open("host", NULL, 0, &host));
  return rank;
}

void *engine_allocate(size_t bytes) {
  if (!host) return aligned_alloc(4096, bytes);
  const keel_attr shareable = {.name = "shareable", .kind = KEEL_ATTR_INT, .integer = 1};
  keel_tensor *tensor = NULL;
  keel_tensor_desc desc = {.size = sizeof desc};
  check(keel_tensor_create(host, KEEL_U8, &(int64_t){(int64_t)bytes}, 1, &shareable, 1, &tensor));
  check(keel_tensor_describe(tensor, &desc));
  return (char *)desc.memory + desc.offset;
}

void engine_send(int slot, void *data, size_t bytes) {
  check(keel_link_send(link, 0, &(keel_piece){.data = data, .bytes = (int64_t)bytes}, 1, NULL, &events[slot]));
}

void engine_receive(int slot, void *data, size_t bytes) {
  const keel_piece piece = {.data = data, .bytes = (int64_t)bytes};
  check(keel_link_receive(link, 0, KEEL_TAG_EXACT, &piece, 1, NULL, &events[slot]));
}

void engine_wait(int slot) {
  check(keel_event_wait(events[slot], KEEL_FOREVER));
  keel_event_release(events[slot]);
}

void engine_close(void) {
  check(keel_link_close(link, PATIENCE));
  keel_link_release(link);
}
