/* Which of Keel's operators the mock runs, and with which of the runtime's kernels. */
#ifndef MOCK_OPERATORS_H
#define MOCK_OPERATORS_H

#include "vendor.h"

/* Sets the opcode and scalars for `node`, or gives KEEL_UNSUPPORTED with the reason. */
keel_status choose_kernel(const keel_program_node *node, mockrt_kernel *kernel);

/* Refuses a port that the kernel lacks. Only a plan knows which ports of a lone operator are present. */
keel_status check_ports(const keel_program_node *node, const keel_placement *placements);

#endif
