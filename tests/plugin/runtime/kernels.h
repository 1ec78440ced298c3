/* The pretend device's kernels: plain scalar code that sums in doubles. */
#ifndef MOCKRT_KERNELS_H
#define MOCKRT_KERNELS_H

#include "mockrt.h"

/* Runs a kernel whose addresses have been translated. */
mockrt_status run_kernel(const mockrt_kernel *kernel);

#endif
