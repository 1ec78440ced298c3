/**
 * @file Graphs. A graph is a list of nodes over values that are assigned once. It belongs to no device until compiled.
 *
 * A shape is text, with axes separated by spaces or commas: "tokens 9 64". Each is a size or a symbol, and a symbol is
 * one size throughout the graph, taken from the tensors of each run. "" is a scalar. Names of inputs, state and outputs
 * are unique in their graph.
 */
#ifndef KEEL_GRAPH_H
#define KEEL_GRAPH_H

#include <keel/schema.h>
#include <keel/tensor.h>

KEEL_BEGIN_DECLS

/** A value of one graph: a positive number, with no lifetime of its own. */
typedef int32_t keel_value;
#define KEEL_VALUE_NONE 0   /**< An absent input, or an output that is not wanted. */
#define KEEL_VALUE_NEW (-1) /**< As a target: a new value, in memory that Keel plans. */

/** The most values in one graph. */
#define KEEL_MAX_GRAPH_VALUES 1048576
/** The most symbols in one graph. Nesting takes one for each size that the caller has no symbol for. */
#define KEEL_MAX_GRAPH_SYMBOLS 4096

/** Creates an empty graph. @since 1.0 */
KEEL_API keel_status keel_graph_create(keel_graph **out_graph) KEEL_NOEXCEPT;

/** Adds the next input. @since 1.0 */
KEEL_API keel_status keel_graph_input(keel_graph *graph, const char *name, keel_dtype dtype, const char *shape,
                                      keel_value *out_value) KEEL_NOEXCEPT;

/** Adds state: a tensor that the caller passes to each run, and that nodes read and update in place. @since 1.0 */
KEEL_API keel_status keel_graph_state(keel_graph *graph, const char *name, keel_dtype dtype, const char *shape,
                                      keel_value *out_value) KEEL_NOEXCEPT;

/**
 * Adds a constant, as keel_op_create() describes them. The graph keeps `tensor` alive. `name` is for messages and
 * keel_graph_find_constant(). Use one value for every use of a tied weight, and it is stored once.
 * @since 1.0
 */
KEEL_API keel_status keel_graph_constant(keel_graph *graph, const char *name, keel_tensor *tensor,
                                         keel_value *out_value) KEEL_NOEXCEPT;

/**
 * Adds a node that runs the operator `op_name`, and gives a value for each of its first `output_count` outputs.
 *
 * `targets` says where each output goes: KEEL_VALUE_NEW, KEEL_VALUE_NONE, or a value that the node updates in place.
 * That is some state, an earlier node's result that is not an output, or a view of one. NULL means that all are new. An
 * update gives a new version of the whole, and later nodes cannot use the earlier ones. Types and shapes are checked
 * now, as far as symbols allow.
 * @since 1.0
 */
KEEL_API keel_status keel_graph_node(keel_graph *graph, const char *op_name, const keel_attr *attrs, size_t attr_count,
                                     const keel_value *inputs, size_t input_count, const keel_value *targets,
                                     keel_value *out_values, size_t output_count) KEEL_NOEXCEPT;

/**
 * Adds all that `callee` does, as it stands, and gives a value for each of its outputs and then its state.
 *
 * It is inlined, so it fuses with its neighbours. Its symbols are its own, and take their sizes from `inputs` and
 * `targets`. There is one target for each value given, as in keel_graph_node(); NULL means that all are new. Those for
 * its state are the values that it updates. They may be parts of one, and if they overlap each sees the other's
 * updates. An input that lies in the same value cannot be read after an update. Its metadata is left behind.
 *
 * The one option is `prefix` (text), which goes before the names of its constants.
 * @since 1.0
 */
KEEL_API keel_status keel_graph_call(keel_graph *graph, keel_graph *callee, const keel_attr *options,
                                     size_t option_count, const keel_value *inputs, size_t input_count,
                                     const keel_value *targets, keel_value *out_values,
                                     size_t output_count) KEEL_NOEXCEPT;

/**
 * Adds the same elements with another shape, in which one axis may be -1, for "the rest". This is a view, unless it
 * merges axes of a sliced or permuted value, which takes a copy: once, for a host constant, and otherwise in each run.
 * If it merges axes of an input, output or state, runs refuse a tensor there whose strides allow no such view.
 * @since 1.0
 */
KEEL_API keel_status keel_graph_reshape(keel_graph *graph, keel_value value, const char *shape,
                                        keel_value *out_value) KEEL_NOEXCEPT;

/** Adds a view, as keel_tensor_slice() makes one. @since 1.0 */
KEEL_API keel_status keel_graph_slice(keel_graph *graph, keel_value value, int32_t axis, int64_t start, int64_t end,
                                      int64_t step, keel_value *out_value) KEEL_NOEXCEPT;

/** Adds a view, as keel_tensor_permute() makes one. @since 1.0 */
KEEL_API keel_status keel_graph_permute(keel_graph *graph, keel_value value, const int64_t *axes, size_t rank,
                                        keel_value *out_value) KEEL_NOEXCEPT;

/** Gives a value's type and shape. An axis whose size is known only at run time is -1. @since 1.0 */
KEEL_API keel_status keel_graph_value_type(keel_graph *graph, keel_value value,
                                           keel_tensor_type *out_type) KEEL_NOEXCEPT;

/** Makes `value`, as it is at this point of the graph, the next output. @since 1.0 */
KEEL_API keel_status keel_graph_output(keel_graph *graph, const char *name, keel_value value) KEEL_NOEXCEPT;

/** Adds or replaces named values, of any kind but a handle, which are saved with the graph. @since 1.0 */
KEEL_API keel_status keel_graph_set_metadata(keel_graph *graph, const keel_attr *values,
                                             size_t value_count) KEEL_NOEXCEPT;

/** Gives the metadata, sorted by name. @since 1.0 */
KEEL_API keel_status keel_graph_metadata(keel_graph *graph, keel_facts **out_facts) KEEL_NOEXCEPT;

/**
 * Describes the ports that compiling would give: the inputs; then the outputs, and the state, which is marked
 * KEEL_PORT_IN_PLACE. The schema lasts until the graph gains a port or its first collective, or is destroyed.
 * @since 1.0
 */
KEEL_API keel_status keel_graph_schema(keel_graph *graph, const keel_schema **out_schema) KEEL_NOEXCEPT;

/**
 * Gives the type of an input, output or state, where `sizes` has ints for some of the symbols. Open sizes are -1.
 *
 * @retval KEEL_NOT_FOUND  No port has this name.
 * @since 1.0
 */
KEEL_API keel_status keel_graph_port_type(keel_graph *graph, const char *name, const keel_attr *sizes,
                                          size_t size_count, keel_tensor_type *out_type) KEEL_NOEXCEPT;

/**
 * Gives the first constant called `name`. One that no node uses is kept and saved too, which suits large metadata.
 *
 * @retval KEEL_NOT_FOUND  There is none.
 * @since 1.0
 */
KEEL_API keel_status keel_graph_find_constant(keel_graph *graph, const char *name,
                                              keel_tensor **out_tensor) KEEL_NOEXCEPT;

/**
 * Describes the contents: `nodes`; `operators`, with a count for each name; `constants`, with `dtype`, `shape` and
 * `bytes` for each tensor, under its first name, made unique by "#N"; `constant_bytes`; and `format_version`, if it was
 * loaded from a file.
 * @since 1.0
 */
KEEL_API keel_status keel_graph_facts(keel_graph *graph, keel_facts **out_facts) KEEL_NOEXCEPT;

/**
 * Compiles the graph as it stands into an operator, which does not depend on the graph afterwards.
 *
 * The operator's inputs are the graph's. Its outputs are the graph's outputs and then its state, each in the order
 * added. Nodes that reach neither are dropped, unless they are collectives or a nested graph must check their shapes.
 * The options are:
 *  - `fuse` (int, default 1): 0 runs each node by itself, which on the host gives the same bits;
 *  - `group` (a keel_group): that of its collectives. A graph does not hold one, so a file can be run by any.
 *
 * @retval KEEL_INVALID_ARGUMENT  The graph has no output and no state.
 * @retval KEEL_UNSUPPORTED       The device's driver has no kernel for a node.
 * @since 1.0
 */
KEEL_API keel_status keel_graph_compile(keel_graph *graph, keel_device *device, const keel_attr *options,
                                        size_t option_count, keel_op **out_op) KEEL_NOEXCEPT;

/** Adds a reference. @since 1.0 */
KEEL_API keel_status keel_graph_retain(keel_graph *graph) KEEL_NOEXCEPT;

/** Drops a reference. @since 1.0 */
KEEL_API keel_status keel_graph_release(keel_graph *graph) KEEL_NOEXCEPT;

KEEL_END_DECLS

#endif
