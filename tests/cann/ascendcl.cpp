// libascendcl.so. As in CANN, it is a front for libruntime.so.
#include "state.h"

CANN_ACL_CALLS(DOUBLE_EXPORT)
CANN_ACL_PROGRAM_CALLS(DOUBLE_EXPORT)
