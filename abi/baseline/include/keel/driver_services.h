/* Frozen by abi/check --record, without its comments. Do not edit. */
#ifndef KEEL_DRIVER_SERVICES_H
#define KEEL_DRIVER_SERVICES_H
#include <keel/subscription.h>
KEEL_BEGIN_DECLS
#define KEEL_SYMBOL_REQUIRED 0U
#define KEEL_SYMBOL_OPTIONAL 1U
typedef struct keel_symbol {
  const char *name;
  const char *fallbacks;
  size_t offset;
  uint64_t flags;
} keel_symbol;
#define KEEL_LIBRARY_GLOBAL 1U
#define KEEL_LIBRARY_LAZY 2U
#define KEEL_LIBRARY_PINNED 4U
#define KEEL_LIBRARY_SYSTEM 8U
typedef struct keel_library_spec {
  size_t size;
  const char *name;
  const char *files;
  const char *folders;
  const char *setting;
  uint64_t flags;
  const keel_symbol *symbols;
  size_t symbol_count;
} keel_library_spec;
typedef struct keel_library keel_library;
typedef struct keel_services {
  size_t size;
  uint64_t version;
  keel_status (*fail)(keel_status status, const char *message);
  void (*log)(int32_t level, const char *message);
  int64_t (*now_ns)(void);
  keel_status (*library_open)(const struct keel_services *services, const keel_library_spec *spec, void *functions,
                              keel_library **out_library);
  void (*library_called)(keel_library *library, size_t symbol, int64_t started_ns, int32_t failed);
  void (*wake)(const struct keel_services *services);
  const char *(*last_error)(void);
  int32_t (*on_own_thread)(void);
} keel_services;
KEEL_END_DECLS
#endif
