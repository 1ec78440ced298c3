/* Ways to spoil an argument, chosen by the type and name that the header gives it. */
#ifndef TESTS_SPOILERS_H
#define TESTS_SPOILERS_H

#include "../support/support.h"

#define MAX_SPOILERS 24

union argument {
  void *pointer;
  int32_t int32;
  int64_t int64;
  size_t size;
};

struct spoiler {
  const char *description;
  union argument value;
  bool is_absurd; /* It may be refused as past a limit, rather than as invalid. */
};

struct spoilers {
  size_t count;
  struct spoiler items[MAX_SPOILERS];
};

/* One live handle of each kind. Those of links are NULL outside their own cases. */
struct handles {
  keel_device *device;
  keel_event *event;
  keel_facts *facts;
  keel_graph *graph;
  keel_group *group;
  keel_link *link;
  keel_listener *listener;
  keel_subscription *subscription;
  keel_message *message;
  keel_op *op;
  keel_queue *queue;
  keel_region *region;
  keel_registration *registration;
  keel_share *share;
  keel_tensor *tensor;
  keel_trace *trace;
  keel_watch *watch;
};
extern struct handles live;

bool is_handle(const char *type);
bool is_handle_result(const char *type);

/* Gives bad values for one argument of a valid call. A parameter that no rule covers fails the case. */
struct spoilers spoilers_for(const struct function *function, void **arguments, unsigned index);

#endif
