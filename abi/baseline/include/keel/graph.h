/* Frozen by abi/check --record, without its comments. Do not edit. */
#ifndef KEEL_GRAPH_H
#define KEEL_GRAPH_H
#include <keel/schema.h>
#include <keel/tensor.h>
KEEL_BEGIN_DECLS
typedef int32_t keel_value;
#define KEEL_VALUE_NONE 0
#define KEEL_VALUE_NEW (-1)
#define KEEL_MAX_GRAPH_VALUES 1048576
#define KEEL_MAX_GRAPH_SYMBOLS 4096
KEEL_API keel_status keel_graph_create(keel_graph **out_graph) KEEL_NOEXCEPT;
KEEL_API keel_status keel_graph_input(keel_graph *graph, const char *name, keel_dtype dtype, const char *shape,
                                      keel_value *out_value) KEEL_NOEXCEPT;
KEEL_API keel_status keel_graph_state(keel_graph *graph, const char *name, keel_dtype dtype, const char *shape,
                                      keel_value *out_value) KEEL_NOEXCEPT;
KEEL_API keel_status keel_graph_constant(keel_graph *graph, const char *name, keel_tensor *tensor,
                                         keel_value *out_value) KEEL_NOEXCEPT;
KEEL_API keel_status keel_graph_node(keel_graph *graph, const char *op_name, const keel_attr *attrs, size_t attr_count,
                                     const keel_value *inputs, size_t input_count, const keel_value *targets,
                                     keel_value *out_values, size_t output_count) KEEL_NOEXCEPT;
KEEL_API keel_status keel_graph_call(keel_graph *graph, keel_graph *callee, const keel_attr *options,
                                     size_t option_count, const keel_value *inputs, size_t input_count,
                                     const keel_value *targets, keel_value *out_values,
                                     size_t output_count) KEEL_NOEXCEPT;
KEEL_API keel_status keel_graph_reshape(keel_graph *graph, keel_value value, const char *shape,
                                        keel_value *out_value) KEEL_NOEXCEPT;
KEEL_API keel_status keel_graph_slice(keel_graph *graph, keel_value value, int32_t axis, int64_t start, int64_t end,
                                      int64_t step, keel_value *out_value) KEEL_NOEXCEPT;
KEEL_API keel_status keel_graph_permute(keel_graph *graph, keel_value value, const int64_t *axes, size_t rank,
                                        keel_value *out_value) KEEL_NOEXCEPT;
KEEL_API keel_status keel_graph_value_type(keel_graph *graph, keel_value value,
                                           keel_tensor_type *out_type) KEEL_NOEXCEPT;
KEEL_API keel_status keel_graph_output(keel_graph *graph, const char *name, keel_value value) KEEL_NOEXCEPT;
KEEL_API keel_status keel_graph_set_metadata(keel_graph *graph, const keel_attr *values,
                                             size_t value_count) KEEL_NOEXCEPT;
KEEL_API keel_status keel_graph_metadata(keel_graph *graph, keel_facts **out_facts) KEEL_NOEXCEPT;
KEEL_API keel_status keel_graph_schema(keel_graph *graph, const keel_schema **out_schema) KEEL_NOEXCEPT;
KEEL_API keel_status keel_graph_port_type(keel_graph *graph, const char *name, const keel_attr *sizes,
                                          size_t size_count, keel_tensor_type *out_type) KEEL_NOEXCEPT;
KEEL_API keel_status keel_graph_find_constant(keel_graph *graph, const char *name,
                                              keel_tensor **out_tensor) KEEL_NOEXCEPT;
KEEL_API keel_status keel_graph_facts(keel_graph *graph, keel_facts **out_facts) KEEL_NOEXCEPT;
KEEL_API keel_status keel_graph_compile(keel_graph *graph, keel_device *device, const keel_attr *options,
                                        size_t option_count, keel_op **out_op) KEEL_NOEXCEPT;
KEEL_API keel_status keel_graph_retain(keel_graph *graph) KEEL_NOEXCEPT;
KEEL_API keel_status keel_graph_release(keel_graph *graph) KEEL_NOEXCEPT;
KEEL_END_DECLS
#endif
