/* Which of Keel's operators the mock runs, and with which of the runtime's kernels. */
#ifndef MOCK_OPERATORS_H
#define MOCK_OPERATORS_H

#include "vendor.h"

/* Sets the opcode and scalars for `node`, or gives KEEL_UNSUPPORTED with the reason. */
keel_status choose_kernel(const keel_program_node *node, mockrt_kernel *kernel);

#endif
