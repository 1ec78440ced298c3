/* usage: client DEVICE. With NEXT it also calls the function that the next version adds. */
#include <keel/keel.h>
#include <stdio.h>
#include <stdlib.h>

static void check(keel_status status) {
  if (status == KEEL_OK) return;
  fprintf(stderr, "%s\n", keel_last_error());
  exit(EXIT_FAILURE);
}

static keel_status note_call(void *called, keel_status status) {
  *(int *)called = status == KEEL_OK;
  return KEEL_OK;
}

int main(int argc, char **argv) {
  float numbers[] = {1, 2, 3, 4, 5, 6};
  const int64_t shape[] = {3}, strides[] = {2};
  const keel_tensor_desc odd = {
      .size = sizeof odd, .dtype = KEEL_F32, .rank = 1, .shape = shape, .strides = strides, .memory = numbers};
  const keel_attr attrs[] = {{.name = "op", .kind = KEEL_ATTR_TEXT, .text = "add"},
                             {.name = "scalar", .kind = KEEL_ATTR_REAL, .real = 0.5}};
  keel_device *host = NULL, *device = NULL;
  keel_tensor *wrapped = NULL, *x = NULL;
  keel_queue *queue = NULL;
  keel_op *add = NULL;
  int called = 0;

  printf("version %u\n", keel_version());
  fflush(stdout);
  check(keel_device_open("host", NULL, 0, &host));
  check(keel_device_open(argv[argc - 1], NULL, 0, &device));
  check(keel_tensor_wrap(host, &odd, NULL, NULL, &wrapped));
  check(keel_tensor_create(device, KEEL_F32, shape, 1, NULL, 0, &x));
  check(keel_op_create(device, "elementwise", attrs, 2, &add));
  check(keel_queue_create(device, NULL, 0, &queue));
  check(keel_tensor_copy(x, wrapped, queue, NULL));
  check(keel_op_run(add, &x, 1, &x, 1, queue, NULL));
  check(keel_tensor_copy(wrapped, x, queue, NULL));
  check(keel_queue_callback(queue, note_call, &called, NULL));
  check(keel_queue_synchronize(queue, KEEL_FOREVER));
  if (!called || keel_op_create(device, "absent", NULL, 0, &add) != KEEL_NOT_FOUND) return EXIT_FAILURE;
  for (int i = 0; i < 6; ++i) printf("%.1f\n", numbers[i]);
#ifdef NEXT
  double celsius = 0;
  check(keel_device_temperature(device, &celsius));
  printf("%.1f\n", celsius);
#endif
  check(keel_device_close(device, KEEL_FOREVER));
  return EXIT_SUCCESS;
}
