#include <keel/keel.h>
#include <stdio.h>
#include <stdlib.h>

static void check(keel_status status) {
  if (status == KEEL_OK) return;
  fprintf(stderr, "%s: %s\n", keel_status_name(status), keel_last_error());
  exit(EXIT_FAILURE);
}

int main(void) {
  float row[] = {1, 2, 3, 4};
  const int64_t shape[] = {4};
  const keel_tensor_desc desc = {.size = sizeof desc, .dtype = KEEL_F32, .rank = 1, .shape = shape, .memory = row};
  keel_device *device;
  keel_tensor *x;
  keel_op *softmax;

  check(keel_device_open("host", NULL, 0, &device));
  check(keel_tensor_wrap(device, &desc, NULL, NULL, &x)); /* No copy: x is row. */
  check(keel_op_create(device, "softmax", NULL, 0, &softmax));
  check(keel_op_run(softmax, &x, 1, &x, 1, NULL, NULL)); /* In place. With no queue, it waits. */
  printf("softmax(1, 2, 3, 4) = %.4f %.4f %.4f %.4f\n", row[0], row[1], row[2], row[3]);

  keel_op_release(softmax);
  keel_tensor_release(x);
  keel_device_release(device);
  return 0;
}
