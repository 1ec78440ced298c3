/**
 * @file Facts: an immutable snapshot of named values, which is how Keel answers open-ended questions.
 *
 * An entry of kind KEEL_ATTR_HANDLE is a nested keel_facts. Entries, and all that they point to, last as long as the
 * facts that hold them. Later versions add entries, so look them up by name.
 */
#ifndef KEEL_FACTS_H
#define KEEL_FACTS_H

#include <keel/attr.h>

KEEL_BEGIN_DECLS

/** Gives every entry, in order. @since 1.0 */
KEEL_API keel_status keel_facts_entries(keel_facts *facts, const keel_attr **out_entries,
                                        size_t *out_count) KEEL_NOEXCEPT;

/**
 * Gives the entry called `name`.
 *
 * @retval KEEL_NOT_FOUND  There is none.
 * @since 1.0
 */
KEEL_API keel_status keel_facts_find(keel_facts *facts, const char *name, const keel_attr **out_entry) KEEL_NOEXCEPT;

/** Adds a reference. @since 1.0 */
KEEL_API keel_status keel_facts_retain(keel_facts *facts) KEEL_NOEXCEPT;

/** Drops a reference. @since 1.0 */
KEEL_API keel_status keel_facts_release(keel_facts *facts) KEEL_NOEXCEPT;

KEEL_END_DECLS

#endif
