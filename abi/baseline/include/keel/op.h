/* Frozen by abi/check --record, without its comments. Do not edit. */
#ifndef KEEL_OP_H
#define KEEL_OP_H
#include <keel/schema.h>
#include <keel/tensor.h>
KEEL_BEGIN_DECLS
KEEL_API keel_status keel_op_create(keel_device *device, const char *name, const keel_attr *attrs, size_t attr_count,
                                    keel_op **out_op) KEEL_NOEXCEPT;
KEEL_API keel_status keel_op_device(keel_op *op, keel_device **out_device) KEEL_NOEXCEPT;
KEEL_API keel_status keel_op_schema(keel_op *op, const keel_schema **out_schema) KEEL_NOEXCEPT;
KEEL_API keel_status keel_op_facts(keel_op *op, keel_facts **out_facts) KEEL_NOEXCEPT;
KEEL_API keel_status keel_op_infer(keel_op *op, const keel_tensor_type *inputs, size_t input_count,
                                   keel_tensor_type *outputs, size_t output_count) KEEL_NOEXCEPT;
KEEL_API keel_status keel_op_reserve(keel_op *op, keel_tensor *const *inputs, size_t input_count,
                                     keel_tensor *const *outputs, size_t output_count, keel_queue *queue) KEEL_NOEXCEPT;
KEEL_API keel_status keel_op_run(keel_op *op, keel_tensor *const *inputs, size_t input_count,
                                 keel_tensor *const *outputs, size_t output_count, keel_queue *queue,
                                 keel_event **out_event) KEEL_NOEXCEPT;
KEEL_API keel_status keel_op_call(keel_op *op, const keel_tensor_desc *const *inputs, size_t input_count,
                                  const keel_tensor_desc *const *outputs, size_t output_count) KEEL_NOEXCEPT;
KEEL_API keel_status keel_op_retain(keel_op *op) KEEL_NOEXCEPT;
KEEL_API keel_status keel_op_release(keel_op *op) KEEL_NOEXCEPT;
KEEL_END_DECLS
#endif
