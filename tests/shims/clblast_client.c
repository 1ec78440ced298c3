/* A client of CLBlast, which knows nothing of Keel. Its numbers are small integers, so every sum is exact. */
#include "opencl_setup.h"
#include "puppet.h"
/* After the choice of OpenCL's version. */
#include <clblast_c.h>

enum { SIDE = 256, COUNT = SIDE * SIDE };
static cl_command_queue queue;
static cl_mem a, b, c;
static float numbers[COUNT];

static cl_mem residues(int modulus) {
  for (int i = 0; i < COUNT; ++i) numbers[i] = (float)(i % modulus);
  return clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof numbers, numbers, &error);
}

/* c += a */
static long axpy(long times) {
  for (long i = 0; i < times; ++i) CHECK(CLBlastSaxpy(COUNT, 1, a, 0, 1, c, 0, 1, &queue, NULL));
  return 0;
}

/* c = a b */
static long gemm(long times) {
  for (long i = 0; i < times; ++i) {
    CHECK(CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, SIDE, SIDE, SIDE, 1, a, 0, SIDE,
                       b, 0, SIDE, 0, c, 0, SIDE, &queue, NULL));
  }
  return 0;
}

static long sum(NO_ARGUMENT) {
  CHECK(clEnqueueReadBuffer(queue, c, CL_TRUE, 0, sizeof numbers, numbers, 0, NULL, NULL));
  long total = 0;
  for (int i = 0; i < COUNT; ++i) total += (long)numbers[i];
  return total;
}

int main(void) {
  open_device();
  queue = new_queue(0);
  a = residues(7);
  b = residues(5);
  c = residues(1);
  return obey_input((const struct command[]){COMMAND(axpy), COMMAND(gemm), COMMAND(sum), {0}});
}
