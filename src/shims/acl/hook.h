/* The part of the ACL shim that is preloaded. It is in every program that `keel run` starts, so it is plain C, exports
 * only dlsym(), and loads the rest when it first meets one of CANN's calls. */
#ifndef KEEL_SHIMS_ACL_HOOK_H
#define KEEL_SHIMS_ACL_HOOK_H

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The shim's export. Gives what to call in place of `real`, which may be `real` itself. */
__attribute__((visibility("default"))) void* keel_shim_stand_in(const char* name, void* real, bool for_keel,
                                                                void (*look_for_libraries)(void));

extern void* (*real_dlsym)(void* handle, const char* name);
/* Whether CANN could have a call of this name. */
bool is_cann_name(const char* name);
/* What the object at `path`, which is empty for the program, should call in place of `real`. */
void* stand_in(const char* name, void* real, const char* path);
/* Points the imports of the objects that have been loaded since the last call at their stand-ins. */
void redirect_imports(void);
/* The same, unless this thread is in the hook already. */
void look_for_libraries(void);

#ifdef __cplusplus
}
#endif

#endif
