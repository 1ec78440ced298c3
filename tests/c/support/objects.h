/* Short ways to make Keel's objects. Each is released when the case ends, unless drop() releases it sooner. */
#ifndef TESTS_OBJECTS_H
#define TESTS_OBJECTS_H

#include <keel/keel.h>

#include "runner.h"

#define A_SECOND INT64_C(1000000000)
/* For a wait that should end: long enough for the slowest machine, and still an end to a hang. */
#define PATIENCE (30 * A_SECOND)
/* For a wait that cannot end. */
#define A_MOMENT INT64_C(2000000)
/* For a case that has to win a race. How many tries that takes depends on the machine, so only time limits them. */
#define PATIENTLY_WHILE(condition) \
  for (const int64_t give_up_at = now_ns() + PATIENCE; (condition) && now_ns() < give_up_at;)

/* Each of these is two arguments: an array and its count. */
#define LIST(type, ...) (type[]){__VA_ARGS__}, COUNT(((type[]){__VA_ARGS__}))
#define INTS(...) LIST(const int64_t, __VA_ARGS__)
#define SHAPE(...) LIST(const int64_t, __VA_ARGS__)
#define FLOATS(...) LIST(const float, __VA_ARGS__)
#define ATTRS(...) LIST(const keel_attr, __VA_ARGS__)
#define TENSORS(...) LIST(keel_tensor *const, __VA_ARGS__)
#define TYPES(...) LIST(const keel_tensor_type, __VA_ARGS__)
#define VALUES(...) LIST(const keel_value, __VA_ARGS__)
#define NONE NULL, 0

keel_attr int_attr(const char *name, int64_t value);
keel_attr real_attr(const char *name, double value);
keel_attr text_attr(const char *name, const char *value);
keel_attr ints_attr(const char *name, const int64_t *values, size_t count);
keel_attr constant_attr(const char *name, keel_tensor *tensor);

/* Takes over a reference, and gives the handle back. */
keel_device *keep_device(keel_device *device);
keel_event *keep_event(keel_event *event);
keel_facts *keep_facts(keel_facts *facts);
keel_graph *keep_graph(keel_graph *graph);
keel_group *keep_group(keel_group *group);
keel_subscription *keep_subscription(keel_subscription *subscription);
keel_message *keep_message(keel_message *message);
keel_op *keep_op(keel_op *op);
keel_queue *keep_queue(keel_queue *queue);
keel_region *keep_region(keel_region *region);
keel_registration *keep_registration(keel_registration *registration);
keel_share *keep_share(keel_share *share);
keel_tensor *keep_tensor(keel_tensor *tensor);
keel_watch *keep_watch(keel_watch *watch);
/* These two are ended before they are released, so that no request outlasts the case's memory. */
keel_link *keep_link(keel_link *link);
keel_listener *keep_listener(keel_listener *listener);
keel_trace *keep_trace(keel_trace *trace);
void drop(void *handle);

/* The device is also closed when it is released. */
keel_device *open_device(const char *name, const keel_attr *options, size_t count);
keel_device *open_host(int64_t threads);
bool is_host(keel_device *device);

keel_queue *new_queue(keel_device *device, const keel_attr *options, size_t count);
keel_event *record(keel_queue *queue);

keel_tensor *new_tensor(keel_device *device, keel_dtype dtype, const int64_t *shape, size_t rank);
keel_tensor *tensor_from(keel_device *device, keel_dtype dtype, const int64_t *shape, size_t rank, const void *data);
keel_tensor *f32_tensor(keel_device *device, const int64_t *shape, size_t rank, const float *data, size_t count);
keel_tensor *f32_vector(keel_device *device, const float *data, size_t count);
keel_tensor *i64_vector(keel_device *device, const int64_t *data, size_t count);
/* f32 tensors that hold: zeros; 0, 1, 2, ...; seeded values in [-1, 1). */
keel_tensor *zeros(keel_device *device, const int64_t *shape, size_t rank);
keel_tensor *counting(keel_device *device, const int64_t *shape, size_t rank);
keel_tensor *noise(keel_device *device, unsigned seed, const int64_t *shape, size_t rank);
keel_tensor *converted(keel_tensor *tensor, keel_dtype dtype);

keel_tensor *slice(keel_tensor *tensor, int32_t axis, int64_t start, int64_t end, int64_t step);
keel_tensor *transposed(keel_tensor *matrix);
keel_tensor *view(keel_tensor *tensor, const int64_t *shape, size_t rank, const int64_t *strides, size_t stride_count,
                  int64_t offset);

keel_tensor_desc describe(keel_tensor *tensor);
size_t element_count(keel_tensor *tensor);
size_t byte_count(keel_tensor *tensor);
/* A dense copy of the elements, in case memory. */
void *contents(keel_tensor *tensor);

/* These two skip the case, with the driver's reason, if a device other than the host lacks a kernel. */
keel_op *new_op(keel_device *device, const char *name, const keel_attr *attrs, size_t count);
keel_op *compile(keel_graph *graph, keel_device *device, const keel_attr *options, size_t count);
/* Likewise for a call on `tensor`, since a driver may refuse a type or a port only once it sees the tensors. */
void assert_ok_if_supported(keel_status status, keel_tensor *tensor);
/* Runs with no queue. */
void run(keel_op *op, keel_tensor *const *inputs, size_t input_count, keel_tensor *const *outputs, size_t output_count);
keel_event *submit(keel_queue *queue, keel_op *op, keel_tensor *const *inputs, size_t input_count,
                   keel_tensor *const *outputs, size_t output_count);
keel_event *submit_fill(keel_queue *queue, keel_tensor *tensor, double value);
/* Submits a gather whose index is out of range. */
keel_event *submit_failure(keel_queue *queue, keel_device *device);

keel_graph *new_graph(void);
keel_value add_input(keel_graph *graph, const char *name, keel_dtype dtype, const char *shape);
keel_value add_state(keel_graph *graph, const char *name, keel_dtype dtype, const char *shape);
keel_value add_constant(keel_graph *graph, keel_tensor *tensor);
/* Gives the node's first output. */
keel_value add_node(keel_graph *graph, const char *op_name, const keel_attr *attrs, size_t attr_count,
                    const keel_value *inputs, size_t input_count);
keel_value add_elementwise(keel_graph *graph, const char *op, keel_value a, keel_value b);
/* A graph whose output is its input, "n" floats, plus 1 for each of its `length` nodes. */
keel_graph *increments(int length);

#endif
