/**
 * @file Operators. A keel_op is an operator or a compiled graph, prepared for one device.
 *
 * It is immutable, so many threads and queues can run it at once. Inputs and outputs are arrays in schema order. An
 * absent one is NULL, and absent ones at the end may be left off. The entries of a variadic port end their array.
 */
#ifndef KEEL_OP_H
#define KEEL_OP_H

#include <keel/schema.h>
#include <keel/tensor.h>

KEEL_BEGIN_DECLS

/**
 * Prepares the operator `name` for `device`. Omitted attributes take their schema defaults.
 *
 * An attribute of kind KEEL_ATTR_HANDLE that is named after an input makes that tensor a constant, which runs then
 * leave absent. A constant is on `device` or on the host, and must not change afterwards: the driver may pack it into a
 * faster layout and let go of it, or keep reading it. A collective requires `group`, a keel_group on this processor.
 *
 * @retval KEEL_NOT_FOUND         No operator has this name.
 * @retval KEEL_INVALID_ARGUMENT  An attribute does not fit the schema.
 * @retval KEEL_UNSUPPORTED       The device's driver has no kernel for it.
 * @since 1.0
 */
KEEL_API keel_status keel_op_create(keel_device *device, const char *name, const keel_attr *attrs, size_t attr_count,
                                    keel_op **out_op) KEEL_NOEXCEPT;

/** Gives a new reference to the context that it was prepared for. @since 1.0 */
KEEL_API keel_status keel_op_device(keel_op *op, keel_device **out_device) KEEL_NOEXCEPT;

/** Describes the ports. The schema lasts as long as `op`. @since 1.0 */
KEEL_API keel_status keel_op_schema(keel_op *op, const keel_schema **out_schema) KEEL_NOEXCEPT;

/**
 * Describes what the driver made of it, in ints: `nodes`, `steps` (what remains of them after fusion), `plans`
 * (shapes now cached) and `constant_bytes` (constants that it still reads in place).
 * @since 1.0
 */
KEEL_API keel_status keel_op_facts(keel_op *op, keel_facts **out_facts) KEEL_NOEXCEPT;

/**
 * Works out the outputs' types and shapes from the inputs', and checks them as a run would.
 *
 * An absent input has the type KEEL_DTYPE_NONE. The caller fills in the `outputs` that are updated in place; the rest
 * are written, with KEEL_DTYPE_NONE for an optional one that these inputs cannot give.
 * @since 1.0
 */
KEEL_API keel_status keel_op_infer(keel_op *op, const keel_tensor_type *inputs, size_t input_count,
                                   keel_tensor_type *outputs, size_t output_count) KEEL_NOEXCEPT;

/**
 * Plans a run with tensors laid out like these and sets its workspace aside, without running it. `queue` may be NULL.
 *
 * It is never required. It moves the cost of a first run, and any lack of memory, to a moment of your choice. With a
 * NULL `queue` it serves keel_op_call() too: the plan lasts as long as `op`, and there is workspace for as many calls
 * at once as the context's option `callers` says.
 *
 * @retval KEEL_LIMIT_EXCEEDED  `op` already keeps the plans of 4,096 layouts.
 * @since 1.0
 */
KEEL_API keel_status keel_op_reserve(keel_op *op, keel_tensor *const *inputs, size_t input_count,
                                     keel_tensor *const *outputs, size_t output_count, keel_queue *queue) KEEL_NOEXCEPT;

/**
 * Runs `op` as one command.
 *
 * With a `queue`, which must be on the same processor, the call returns once the command is submitted, and gives its
 * event unless `out_event` is NULL. The command keeps the operator and tensors alive. It belongs to the queue's
 * context, whose thread budget it keeps to and whose closing cancels it.
 *
 * With a NULL `queue`, `out_event` must be NULL too: the call runs the command at its context's priority and returns
 * its result. That takes as long as the work, and any more urgent work, does. For a timeout, use a queue. A
 * collective of a few hundred KiB at most is too brief to schedule, and runs at once.
 *
 * @retval KEEL_INVALID_ARGUMENT  A tensor has the wrong type, shape or device, an output is read-only, or an output
 *                                overlaps something in a way that the schema does not allow.
 * @retval KEEL_OUT_OF_RANGE      The command met a bad index or length. Its outputs are unspecified.
 * @retval KEEL_WOULD_BLOCK       The queue stayed full.
 * @since 1.0
 */
KEEL_API keel_status keel_op_run(keel_op *op, keel_tensor *const *inputs, size_t input_count,
                                 keel_tensor *const *outputs, size_t output_count, keel_queue *queue,
                                 keel_event **out_event) KEEL_NOEXCEPT;

/**
 * As keel_op_run() with no queue, on memory of the operator's device that is only borrowed until the call returns.
 * Each entry is as keel_tensor_wrap() takes it, or NULL if absent.
 *
 * On a host context of one thread, a call whose layouts have been reserved allocates nothing, whichever thread makes
 * it, and calls from many threads run side by side. It takes no lock and makes no system call while the scheduler has
 * nothing else to decide, or ever if the context is `realtime`. That holds for up to 32 ports, and not for a call
 * that fails, a collective, or a lone variadic operator.
 * @since 1.0
 */
KEEL_API keel_status keel_op_call(keel_op *op, const keel_tensor_desc *const *inputs, size_t input_count,
                                  const keel_tensor_desc *const *outputs, size_t output_count) KEEL_NOEXCEPT;

/** Adds a reference. @since 1.0 */
KEEL_API keel_status keel_op_retain(keel_op *op) KEEL_NOEXCEPT;

/** Drops a reference. @since 1.0 */
KEEL_API keel_status keel_op_release(keel_op *op) KEEL_NOEXCEPT;

KEEL_END_DECLS

#endif
