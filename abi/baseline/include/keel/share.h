/* Frozen by abi/check --record, without its comments. Do not edit. */
#ifndef KEEL_SHARE_H
#define KEEL_SHARE_H
#include <keel/attr.h>
KEEL_BEGIN_DECLS
#define KEEL_MAX_TOKEN_BYTES 256
KEEL_API keel_status keel_tensor_export(keel_tensor *tensor, const keel_attr *options, size_t option_count,
                                        keel_share **out_share) KEEL_NOEXCEPT;
KEEL_API keel_status keel_tensor_import(keel_device *device, const char *token, int64_t timeout_ns,
                                        keel_tensor **out_tensor) KEEL_NOEXCEPT;
KEEL_API keel_status keel_event_export(keel_event *event, const keel_attr *options, size_t option_count,
                                       keel_share **out_share) KEEL_NOEXCEPT;
KEEL_API keel_status keel_event_import(const char *token, int64_t timeout_ns, keel_event **out_event) KEEL_NOEXCEPT;
KEEL_API keel_status keel_share_token(keel_share *share, const char **out_token) KEEL_NOEXCEPT;
KEEL_API keel_status keel_share_facts(keel_share *share, keel_facts **out_facts) KEEL_NOEXCEPT;
KEEL_API keel_status keel_share_revoke(keel_share *share) KEEL_NOEXCEPT;
KEEL_API keel_status keel_share_retain(keel_share *share) KEEL_NOEXCEPT;
KEEL_API keel_status keel_share_release(keel_share *share) KEEL_NOEXCEPT;
KEEL_END_DECLS
#endif
