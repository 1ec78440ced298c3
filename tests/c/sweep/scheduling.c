/* The sweep's cases for steering queues, contexts and domains. */
#include <unistd.h>

#include "sweep.h"

SWEEP_TEST(keel_device_configure) { SWEEP(keel_device_configure(live.device, ATTRS(int_attr("priority", 1))), ""); }

SWEEP_TEST(keel_device_set_interrupt) {
  SWEEP(keel_device_set_interrupt(live.device, NULL, NULL, NULL), "function release user");
}

SWEEP_TEST(keel_queue_configure) { SWEEP(keel_queue_configure(live.queue, ATTRS(int_attr("priority", 1))), ""); }

SWEEP_TEST(keel_queue_should_yield) {
  int32_t should = 0;
  SWEEP(keel_queue_should_yield(live.queue, &should), "");
}

SWEEP_TEST(keel_queue_turn) {
  int32_t turn = 0;
  SWEEP(keel_queue_turn(live.queue, &turn), "");
}

SWEEP_TEST(keel_queue_yield) { SWEEP(keel_queue_yield(live.queue, 0), ""); }

static void join_the_default_domain(void) {
  set_setting("XDG_RUNTIME_DIR", temporary_folder());
  set_setting("KEEL_DOMAIN", NULL);
  open_device("host", ATTRS(text_attr("domain", "default")));
}

SWEEP_TEST(keel_domain_facts) {
  join_the_default_domain();
  keel_facts *made = NULL;
  SWEEP(keel_domain_facts("default", &made), "domain");
  keep_facts(made);
}

SWEEP_TEST(keel_domain_steer) {
  join_the_default_domain();
  SWEEP(keel_domain_steer("default", getpid(), 0, ATTRS(int_attr("priority", 1)), PATIENCE), "domain");
}
