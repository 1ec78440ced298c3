/* Frozen by abi/check --record, without its comments. Do not edit. */
#ifndef KEEL_ATTR_H
#define KEEL_ATTR_H
#include <keel/base.h>
KEEL_BEGIN_DECLS
#define KEEL_ATTR_INT 1
#define KEEL_ATTR_REAL 2
#define KEEL_ATTR_TEXT 3
#define KEEL_ATTR_INTS 4
#define KEEL_ATTR_REALS 5
#define KEEL_ATTR_HANDLE 6
#define KEEL_MAX_ATTRS 256
#define KEEL_MAX_LIST 65536
typedef struct keel_attr {
  const char *name;
  int64_t kind;
  int64_t integer;
  double real;
  const char *text;
  const int64_t *ints;
  const double *reals;
  size_t count;
  void *handle;
} keel_attr;
#define KEEL_INT_ATTR(name, value) {(name), KEEL_ATTR_INT, (value), 0, NULL, NULL, NULL, 0, NULL}
#define KEEL_REAL_ATTR(name, value) {(name), KEEL_ATTR_REAL, 0, (value), NULL, NULL, NULL, 0, NULL}
#define KEEL_TEXT_ATTR(name, value) {(name), KEEL_ATTR_TEXT, 0, 0, (value), NULL, NULL, 0, NULL}
#define KEEL_INTS_ATTR(name, values, count) {(name), KEEL_ATTR_INTS, 0, 0, NULL, (values), NULL, (count), NULL}
#define KEEL_REALS_ATTR(name, values, count) {(name), KEEL_ATTR_REALS, 0, 0, NULL, NULL, (values), (count), NULL}
#define KEEL_HANDLE_ATTR(name, value) {(name), KEEL_ATTR_HANDLE, 0, 0, NULL, NULL, NULL, 0, (value)}
KEEL_END_DECLS
#endif
