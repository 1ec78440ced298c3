/* Frozen by abi/check --record, without its comments. Do not edit. */
#ifndef KEEL_BASE_H
#define KEEL_BASE_H
#include <stddef.h>
#include <stdint.h>
#define KEEL_API __attribute__((visibility("default")))
#ifdef __cplusplus
#define KEEL_NOEXCEPT noexcept
#define KEEL_BEGIN_DECLS extern "C" {
#define KEEL_END_DECLS }
#else
#define KEEL_NOEXCEPT
#define KEEL_BEGIN_DECLS
#define KEEL_END_DECLS
#endif
KEEL_BEGIN_DECLS
#define KEEL_MAKE_VERSION(major, minor, patch) (((major) * 1000000U) + ((minor) * 1000U) + (patch))
#define KEEL_VERSION_MAJOR 1
#define KEEL_VERSION_MINOR 0
#define KEEL_VERSION_PATCH 0
#define KEEL_VERSION KEEL_MAKE_VERSION(KEEL_VERSION_MAJOR, KEEL_VERSION_MINOR, KEEL_VERSION_PATCH)
typedef int32_t keel_status;
#define KEEL_OK 0
#define KEEL_INVALID_ARGUMENT 1
#define KEEL_NOT_FOUND 2
#define KEEL_UNSUPPORTED 3
#define KEEL_OUT_OF_MEMORY 4
#define KEEL_OUT_OF_RANGE 5
#define KEEL_LIMIT_EXCEEDED 6
#define KEEL_TIMEOUT 7
#define KEEL_WOULD_BLOCK 8
#define KEEL_CANCELLED 9
#define KEEL_CLOSED 10
#define KEEL_INVALID_STATE 11
#define KEEL_UNAVAILABLE 12
#define KEEL_DEVICE_ERROR 13
#define KEEL_IO_ERROR 14
#define KEEL_INTERNAL 15
#define KEEL_PERMISSION_DENIED 16
#define KEEL_PEER_CLOSED 17
#define KEEL_PEER_LOST 18
#define KEEL_PROTOCOL_ERROR 19
#define KEEL_TOO_SMALL 20
#define KEEL_FOREVER (-1)
typedef struct keel_device keel_device;
typedef struct keel_event keel_event;
typedef struct keel_facts keel_facts;
typedef struct keel_graph keel_graph;
typedef struct keel_group keel_group;
typedef struct keel_link keel_link;
typedef struct keel_listener keel_listener;
typedef struct keel_message keel_message;
typedef struct keel_op keel_op;
typedef struct keel_queue keel_queue;
typedef struct keel_region keel_region;
typedef struct keel_registration keel_registration;
typedef struct keel_share keel_share;
typedef struct keel_subscription keel_subscription;
typedef struct keel_tensor keel_tensor;
typedef struct keel_trace keel_trace;
typedef struct keel_watch keel_watch;
typedef void (*keel_release_fn)(void *user);
KEEL_API uint32_t keel_version(void) KEEL_NOEXCEPT;
KEEL_API const char *keel_version_string(void) KEEL_NOEXCEPT;
KEEL_API const char *keel_status_name(keel_status status) KEEL_NOEXCEPT;
KEEL_API const char *keel_last_error(void) KEEL_NOEXCEPT;
KEEL_END_DECLS
#endif
