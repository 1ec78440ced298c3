/* Frozen by abi/check --record, without its comments. Do not edit. */
#ifndef KEEL_DOMAIN_H
#define KEEL_DOMAIN_H
#include <keel/attr.h>
KEEL_BEGIN_DECLS
KEEL_API keel_status keel_domain_facts(const char *domain, keel_facts **out_facts) KEEL_NOEXCEPT;
KEEL_API keel_status keel_domain_steer(const char *domain, int64_t pid, int64_t queue_id, const keel_attr *options,
                                       size_t option_count, int64_t timeout_ns) KEEL_NOEXCEPT;
KEEL_END_DECLS
#endif
