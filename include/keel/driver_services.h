/** @file What Keel offers a driver. A driver does not link to libkeel: this table is all that it can call. */
#ifndef KEEL_DRIVER_SERVICES_H
#define KEEL_DRIVER_SERVICES_H

#include <keel/subscription.h>

KEEL_BEGIN_DECLS

#define KEEL_SYMBOL_REQUIRED 0U
#define KEEL_SYMBOL_OPTIONAL 1U /**< Its pointer is NULL when the library lacks it. */

/** One function of a vendor library. It is an array element, so it never grows. */
typedef struct keel_symbol {
  const char *name;
  const char *fallbacks; /**< Older names with the same type, separated by spaces; or NULL. */
  size_t offset;         /**< Where its pointer goes in the driver's struct of typed function pointers. */
  uint64_t flags;        /**< KEEL_SYMBOL_... */
} keel_symbol;

#define KEEL_LIBRARY_GLOBAL 1U /**< Load with RTLD_GLOBAL. */
#define KEEL_LIBRARY_LAZY 2U   /**< Load with RTLD_LAZY. */
#define KEEL_LIBRARY_PINNED 4U /**< Load with RTLD_NODELETE, as a runtime with threads of its own needs. */
#define KEEL_LIBRARY_SYSTEM 8U /**< After `folders`, try LD_LIBRARY_PATH's absolute folders and the system's own. */

/** A vendor library and the symbols that a driver needs from it. It may grow at its end. */
typedef struct keel_library_spec {
  size_t size;         /**< sizeof(keel_library_spec). */
  const char *name;    /**< For reports. */
  const char *files;   /**< File names to try in each folder, separated by ':'. */
  const char *folders; /**< Separated by ':', or NULL. One may start with $VARIABLE. Relative ones are skipped. */
  const char *setting; /**< An environment variable whose folders replace the whole search; or NULL. */
  uint64_t flags;      /**< KEEL_LIBRARY_... */
  const keel_symbol *symbols;
  size_t symbol_count;
} keel_library_spec;

typedef struct keel_library keel_library;

/** It lasts until the driver is unloaded, and may grow at its end. Every call is safe from any thread. */
typedef struct keel_services {
  size_t size;      /**< sizeof(keel_services) in the running library. */
  uint64_t version; /**< keel_version(). */

  /** Sets the message of the failure that this thread is about to return from a table call. Returns `status`. */
  keel_status (*fail)(keel_status status, const char *message);

  /** Logs one line at a KEEL_LOG_... level. */
  void (*log)(int32_t level, const char *message);

  /** CLOCK_MONOTONIC, in nanoseconds. */
  int64_t (*now_ns)(void);

  /**
   * Loads a vendor library and fills in `functions`, wholly or not at all. `services` is this table. With NULL
   * `functions` it only looks for the file.
   * The library stays loaded as long as the driver, and asking again by the same name gives the same one. A failure is
   * KEEL_UNAVAILABLE with its message set, so return it as it is. keel_driver_list() reports either outcome.
   */
  keel_status (*library_open)(const struct keel_services *services, const keel_library_spec *spec, void *functions,
                              keel_library **out_library);

  /** Counts and times one call of `spec->symbols[symbol]`, which began at `started_ns` and has just returned or failed.
   */
  void (*library_called)(keel_library *library, size_t symbol, int64_t started_ns, int32_t failed);

  /** Has Keel launch this driver's blocked commands again. `services` is this table. Not from inside a table call. */
  void (*wake)(const struct keel_services *services);

  /** keel_last_error(): the message of a failure that one of Keel's calls has just given this thread. */
  const char *(*last_error)(void);

  /** Gives 1 on a thread that Keel started, where a driver need not put the vendor's thread context back; else 0. */
  int32_t (*on_own_thread)(void);
} keel_services;

KEEL_END_DECLS

#endif
