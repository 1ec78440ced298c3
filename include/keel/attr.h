/** @file Named values: options, operator attributes and facts. */
#ifndef KEEL_ATTR_H
#define KEEL_ATTR_H

#include <keel/base.h>

KEEL_BEGIN_DECLS

#define KEEL_ATTR_INT 1    /**< `integer`. Flags are 0 or 1. Accepted for a real that holds it exactly. */
#define KEEL_ATTR_REAL 2   /**< `real`. */
#define KEEL_ATTR_TEXT 3   /**< `text`: UTF-8, NUL-terminated. */
#define KEEL_ATTR_INTS 4   /**< `count` values at `ints`. */
#define KEEL_ATTR_REALS 5  /**< `count` values at `reals`. */
#define KEEL_ATTR_HANDLE 6 /**< `handle`: a Keel object, of the kind that the name calls for. */

/** The most named values in one call. */
#define KEEL_MAX_ATTRS 256
/** The most values in one list. */
#define KEEL_MAX_LIST 65536

/** One named value. Only the fields that `kind` names are read. It is an array element, so it never grows. */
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

/** Initialisers, for C and C++: const keel_attr options[] = {KEEL_INT_ATTR("threads", 2)}; */
/* clang-format off */
#define KEEL_INT_ATTR(name, value) {(name), KEEL_ATTR_INT, (value), 0, NULL, NULL, NULL, 0, NULL}
#define KEEL_REAL_ATTR(name, value) {(name), KEEL_ATTR_REAL, 0, (value), NULL, NULL, NULL, 0, NULL}
#define KEEL_TEXT_ATTR(name, value) {(name), KEEL_ATTR_TEXT, 0, 0, (value), NULL, NULL, 0, NULL}
#define KEEL_INTS_ATTR(name, values, count) {(name), KEEL_ATTR_INTS, 0, 0, NULL, (values), NULL, (count), NULL}
#define KEEL_REALS_ATTR(name, values, count) {(name), KEEL_ATTR_REALS, 0, 0, NULL, NULL, (values), (count), NULL}
#define KEEL_HANDLE_ATTR(name, value) {(name), KEEL_ATTR_HANDLE, 0, 0, NULL, NULL, NULL, 0, (value)}
/* clang-format on */

KEEL_END_DECLS

#endif
