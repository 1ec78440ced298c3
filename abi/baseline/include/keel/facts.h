/* Frozen by abi/check --record, without its comments. Do not edit. */
#ifndef KEEL_FACTS_H
#define KEEL_FACTS_H
#include <keel/attr.h>
KEEL_BEGIN_DECLS
KEEL_API keel_status keel_facts_entries(keel_facts *facts, const keel_attr **out_entries,
                                        size_t *out_count) KEEL_NOEXCEPT;
KEEL_API keel_status keel_facts_find(keel_facts *facts, const char *name, const keel_attr **out_entry) KEEL_NOEXCEPT;
KEEL_API keel_status keel_facts_retain(keel_facts *facts) KEEL_NOEXCEPT;
KEEL_API keel_status keel_facts_release(keel_facts *facts) KEEL_NOEXCEPT;
KEEL_END_DECLS
#endif
