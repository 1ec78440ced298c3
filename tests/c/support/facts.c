#include "facts.h"

#include "asserts.h"
#include "objects.h"

static const keel_attr *find(keel_facts *facts, const char *name, int64_t kind) {
  const keel_attr *entry = NULL;
  assert_ok(keel_facts_find(facts, name, &entry));
  assert_int_equal(entry->kind, kind);
  return entry;
}

int64_t int_fact(keel_facts *facts, const char *name) { return find(facts, name, KEEL_ATTR_INT)->integer; }

const char *text_fact(keel_facts *facts, const char *name) { return find(facts, name, KEEL_ATTR_TEXT)->text; }

keel_facts *nested_facts(keel_facts *facts, const char *name) { return find(facts, name, KEEL_ATTR_HANDLE)->handle; }

keel_facts *driver_list(void) {
  keel_facts *facts = NULL;
  assert_ok(keel_driver_list(&facts));
  return keep_facts(facts);
}

keel_facts *driver_facts(const char *driver) { return nested_facts(nested_facts(driver_list(), "drivers"), driver); }

keel_facts *device_facts(keel_device *device) {
  keel_facts *facts = NULL;
  assert_ok(keel_device_facts(device, &facts));
  return keep_facts(facts);
}

int64_t queue_fact(keel_queue *queue, const char *name) {
  keel_facts *facts = NULL;
  assert_ok(keel_queue_facts(queue, &facts));
  const int64_t value = int_fact(keep_facts(facts), name);
  drop(facts);
  return value;
}

int64_t op_fact(keel_op *op, const char *name) {
  keel_facts *facts = NULL;
  assert_ok(keel_op_facts(op, &facts));
  return int_fact(keep_facts(facts), name);
}
