/* Looks facts up. One that is missing, or of another kind, fails the case. Snapshots last until the case ends. */
#ifndef TESTS_FACTS_H
#define TESTS_FACTS_H

#include <keel/keel.h>

int64_t int_fact(keel_facts *facts, const char *name);
const char *text_fact(keel_facts *facts, const char *name);
keel_facts *nested_facts(keel_facts *facts, const char *name);

keel_facts *driver_list(void);
keel_facts *driver_facts(const char *driver);
keel_facts *device_facts(keel_device *device);
int64_t queue_fact(keel_queue *queue, const char *name);
int64_t op_fact(keel_op *op, const char *name);

#endif
