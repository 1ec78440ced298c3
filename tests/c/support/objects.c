#include "objects.h"

#include <stdlib.h>
#include <string.h>

#include "asserts.h"
#include "facts.h"

keel_attr int_attr(const char *name, int64_t value) { return (keel_attr)KEEL_INT_ATTR(name, value); }

keel_attr real_attr(const char *name, double value) { return (keel_attr)KEEL_REAL_ATTR(name, value); }

keel_attr text_attr(const char *name, const char *value) { return (keel_attr)KEEL_TEXT_ATTR(name, value); }

keel_attr ints_attr(const char *name, const int64_t *values, size_t count) {
  return (keel_attr)KEEL_INTS_ATTR(name, values, count);
}

keel_attr constant_attr(const char *name, keel_tensor *tensor) { return (keel_attr)KEEL_HANDLE_ATTR(name, tensor); }

#define DEFINE_KEEP(kind)                                                                \
  static void release_##kind(void *handle) { assert_ok(keel_##kind##_release(handle)); } \
  keel_##kind *keep_##kind(keel_##kind *(kind)) {                                        \
    assert_non_null(kind);                                                               \
    defer(release_##kind, kind);                                                         \
    return kind;                                                                         \
  }
DEFINE_KEEP(device)
DEFINE_KEEP(event)
DEFINE_KEEP(facts)
DEFINE_KEEP(graph)
DEFINE_KEEP(group)
DEFINE_KEEP(subscription)
DEFINE_KEEP(message)
DEFINE_KEEP(op)
DEFINE_KEEP(queue)
DEFINE_KEEP(region)
DEFINE_KEEP(registration)
DEFINE_KEEP(share)
DEFINE_KEEP(tensor)
DEFINE_KEEP(trace)
DEFINE_KEEP(watch)

static void end_link(void *link) {
  assert_ok(keel_link_abort(link));
  assert_ok(keel_link_release(link));
}

keel_link *keep_link(keel_link *link) {
  assert_non_null(link);
  defer(end_link, link);
  return link;
}

static void end_listener(void *listener) {
  assert_ok(keel_listener_close(listener));
  assert_ok(keel_listener_release(listener));
}

keel_listener *keep_listener(keel_listener *listener) {
  assert_non_null(listener);
  defer(end_listener, listener);
  return listener;
}

void drop(void *handle) { run_deferred(handle); }

static void close_device(void *device) {
  assert_ok(keel_device_close(device, PATIENCE));
  assert_ok(keel_device_release(device));
}

keel_device *open_device(const char *name, const keel_attr *options, size_t count) {
  keel_device *device = NULL;
  assert_ok(keel_device_open(name, options, count, &device));
  defer(close_device, device);
  return device;
}

keel_device *open_host(int64_t threads) { return open_device("host", ATTRS(int_attr("threads", threads))); }

bool is_host(keel_device *device) { return strcmp(text_fact(device_facts(device), "driver"), "host") == 0; }

keel_queue *new_queue(keel_device *device, const keel_attr *options, size_t count) {
  keel_queue *queue = NULL;
  assert_ok(keel_queue_create(device, options, count, &queue));
  return keep_queue(queue);
}

keel_event *record(keel_queue *queue) {
  keel_event *event = NULL;
  assert_ok(keel_queue_record(queue, &event));
  return keep_event(event);
}

keel_tensor *new_tensor(keel_device *device, keel_dtype dtype, const int64_t *shape, size_t rank) {
  keel_tensor *tensor = NULL;
  assert_ok(keel_tensor_create(device, dtype, shape, rank, NONE, &tensor));
  return keep_tensor(tensor);
}

static keel_tensor *written(keel_tensor *tensor, const void *data) {
  assert_ok(keel_tensor_write(tensor, data, byte_count(tensor)));
  return tensor;
}

keel_tensor *tensor_from(keel_device *device, keel_dtype dtype, const int64_t *shape, size_t rank, const void *data) {
  return written(new_tensor(device, dtype, shape, rank), data);
}

keel_tensor *f32_tensor(keel_device *device, const int64_t *shape, size_t rank, const float *data, size_t count) {
  keel_tensor *tensor = new_tensor(device, KEEL_F32, shape, rank);
  assert_int_equal(element_count(tensor), count);
  return written(tensor, data);
}

keel_tensor *f32_vector(keel_device *device, const float *data, size_t count) {
  return tensor_from(device, KEEL_F32, SHAPE(count), data);
}

keel_tensor *i64_vector(keel_device *device, const int64_t *data, size_t count) {
  return tensor_from(device, KEEL_I64, SHAPE(count), data);
}

keel_tensor *zeros(keel_device *device, const int64_t *shape, size_t rank) {
  keel_tensor *tensor = new_tensor(device, KEEL_F32, shape, rank);
  return written(tensor, case_memory(byte_count(tensor)));
}

keel_tensor *counting(keel_device *device, const int64_t *shape, size_t rank) {
  keel_tensor *tensor = new_tensor(device, KEEL_F32, shape, rank);
  float *data = case_memory(byte_count(tensor));
  for (size_t i = 0, count = element_count(tensor); i < count; ++i) data[i] = (float)i;
  return written(tensor, data);
}

keel_tensor *noise(keel_device *device, unsigned seed, const int64_t *shape, size_t rank) {
  keel_tensor *tensor = new_tensor(device, KEEL_F32, shape, rank);
  float *data = case_memory(byte_count(tensor));
  for (size_t i = 0, count = element_count(tensor); i < count; ++i)
    data[i] = (float)(rand_r(&seed) >> 7) * 0x1p-23F - 1;
  return written(tensor, data);
}

keel_tensor *converted(keel_tensor *tensor, keel_dtype dtype) {
  keel_device *device = NULL;
  assert_ok(keel_tensor_device(tensor, &device));
  const keel_tensor_desc desc = describe(tensor);
  keel_tensor *result = new_tensor(keep_device(device), dtype, desc.shape, desc.rank);
  keel_op *cast =
      new_op(device, "elementwise", ATTRS(text_attr("op", "cast"), text_attr("dtype", keel_dtype_name(dtype))));
  run(cast, TENSORS(tensor), TENSORS(result));
  return result;
}

keel_tensor *slice(keel_tensor *tensor, int32_t axis, int64_t start, int64_t end, int64_t step) {
  keel_tensor *result = NULL;
  assert_ok(keel_tensor_slice(tensor, axis, start, end, step, &result));
  return keep_tensor(result);
}

keel_tensor *transposed(keel_tensor *matrix) {
  keel_tensor *result = NULL;
  assert_ok(keel_tensor_permute(matrix, INTS(1, 0), &result));
  return keep_tensor(result);
}

keel_tensor *view(keel_tensor *tensor, const int64_t *shape, size_t rank, const int64_t *strides, size_t stride_count,
                  int64_t offset) {
  keel_tensor *result = NULL;
  assert_true(!strides || stride_count == rank);
  assert_ok(keel_tensor_view(tensor, shape, strides, rank, offset, &result));
  return keep_tensor(result);
}

keel_tensor_desc describe(keel_tensor *tensor) {
  keel_tensor_desc desc = {.size = sizeof desc};
  assert_ok(keel_tensor_describe(tensor, &desc));
  return desc;
}

size_t element_count(keel_tensor *tensor) {
  const keel_tensor_desc desc = describe(tensor);
  size_t count = 1;
  for (size_t axis = 0; axis < desc.rank; ++axis) count *= desc.shape[axis];
  return count;
}

size_t byte_count(keel_tensor *tensor) { return element_count(tensor) * keel_dtype_size(describe(tensor).dtype); }

void *contents(keel_tensor *tensor) {
  void *data = case_memory(byte_count(tensor));
  assert_ok(keel_tensor_read(tensor, data, byte_count(tensor)));
  return data;
}

static void skip_if_unsupported(keel_status status, keel_device *device) {
  if (status == KEEL_UNSUPPORTED && !is_host(device)) skip_because("unsupported: %s", keel_last_error());
}

void assert_ok_if_supported(keel_status status, keel_tensor *tensor) {
  keel_device *device = NULL;
  if (status == KEEL_UNSUPPORTED && keel_tensor_device(tensor, &device) == KEEL_OK) {
    skip_if_unsupported(status, keep_device(device));
  }
  assert_ok(status);
}

static keel_op *keep_if_supported(keel_status status, keel_op *op, keel_device *device) {
  if (status != KEEL_OK) assert_null(op);
  skip_if_unsupported(status, device);
  assert_ok(status);
  return keep_op(op);
}

keel_op *new_op(keel_device *device, const char *name, const keel_attr *attrs, size_t count) {
  keel_op *op = NULL;
  const keel_status status = keel_op_create(device, name, attrs, count, &op);
  return keep_if_supported(status, op, device);
}

keel_op *compile(keel_graph *graph, keel_device *device, const keel_attr *options, size_t count) {
  keel_op *op = NULL;
  const keel_status status = keel_graph_compile(graph, device, options, count, &op);
  return keep_if_supported(status, op, device);
}

void run(keel_op *op, keel_tensor *const *inputs, size_t input_count, keel_tensor *const *outputs,
         size_t output_count) {
  assert_ok_if_supported(keel_op_run(op, inputs, input_count, outputs, output_count, NULL, NULL), outputs[0]);
}

keel_event *submit(keel_queue *queue, keel_op *op, keel_tensor *const *inputs, size_t input_count,
                   keel_tensor *const *outputs, size_t output_count) {
  keel_event *event = NULL;
  assert_ok(keel_op_run(op, inputs, input_count, outputs, output_count, queue, &event));
  return keep_event(event);
}

keel_event *submit_fill(keel_queue *queue, keel_tensor *tensor, double value) {
  keel_event *event = NULL;
  assert_ok_if_supported(keel_tensor_fill(tensor, value, queue, &event), tensor);
  return keep_event(event);
}

keel_event *submit_failure(keel_queue *queue, keel_device *device) {
  return submit(queue, new_op(device, "gather", NONE), TENSORS(zeros(device, SHAPE(2)), i64_vector(device, INTS(2))),
                TENSORS(zeros(device, SHAPE(1))));
}

keel_graph *new_graph(void) {
  keel_graph *graph = NULL;
  assert_ok(keel_graph_create(&graph));
  return keep_graph(graph);
}

keel_value add_input(keel_graph *graph, const char *name, keel_dtype dtype, const char *shape) {
  keel_value value = KEEL_VALUE_NONE;
  assert_ok(keel_graph_input(graph, name, dtype, shape, &value));
  return value;
}

keel_value add_state(keel_graph *graph, const char *name, keel_dtype dtype, const char *shape) {
  keel_value value = KEEL_VALUE_NONE;
  assert_ok(keel_graph_state(graph, name, dtype, shape, &value));
  return value;
}

keel_value add_constant(keel_graph *graph, keel_tensor *tensor) {
  keel_value value = KEEL_VALUE_NONE;
  assert_ok(keel_graph_constant(graph, "constant", tensor, &value));
  return value;
}

keel_value add_node(keel_graph *graph, const char *op_name, const keel_attr *attrs, size_t attr_count,
                    const keel_value *inputs, size_t input_count) {
  keel_value value = KEEL_VALUE_NONE;
  assert_ok(keel_graph_node(graph, op_name, attrs, attr_count, inputs, input_count, NULL, &value, 1));
  return value;
}

keel_value add_elementwise(keel_graph *graph, const char *op, keel_value a, keel_value b) {
  return add_node(graph, "elementwise", ATTRS(text_attr("op", op)), VALUES(a, b));
}

keel_graph *increments(int length) {
  keel_graph *graph = new_graph();
  keel_value value = add_input(graph, "x", KEEL_F32, "n");
  for (int i = 0; i < length; ++i) {
    value = add_node(graph, "elementwise", ATTRS(text_attr("op", "add"), real_attr("scalar", 1)), VALUES(value));
  }
  assert_ok(keel_graph_output(graph, "y", value));
  return graph;
}
