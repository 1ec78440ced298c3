/**
 * @file Operators of your own: a schema, a shape rule and a tiled kernel, which runs on the host.
 *
 * Once registered, one is used by name like any other, alone or in graphs. Keel checks its arguments, plans its memory,
 * spreads its tiles over threads and preempts it between them.
 *
 * The functions here are called from any thread, several at once, in the default floating-point mode. They must not
 * throw, wait or call Keel. One that fails returns the result of `report`. A status that
 * describes a wait, queue or device, such as KEEL_TIMEOUT, or an unknown one, reaches the caller as KEEL_INTERNAL.
 */
#ifndef KEEL_CUSTOM_OP_H
#define KEEL_CUSTOM_OP_H

#include <keel/schema.h>
#include <keel/tensor.h>

KEEL_BEGIN_DECLS

/** Sets the message of the failure that this thread is about to return. Returns `status`. */
typedef keel_status (*keel_report_fn)(keel_status status, const char *message);

/** The arguments of a shape rule. Its arrays are in the order of `schema`. It may grow at its end. */
typedef struct keel_shape_args {
  size_t size;
  void *user;
  keel_report_fn report;
  const keel_schema *schema;
  const keel_attr *attrs; /**< Each has been checked, or has its default. */
  /**
   * They fit their ports. An absent one has KEEL_DTYPE_NONE. While a graph is built, a size that is known only at run
   * time is -1: accept it, and give -1 for what depends on it. The rule runs again on the real sizes.
   */
  const keel_tensor_type *inputs;
  /** Filled in as far as the ports say. The rule completes those that are not updated in place. */
  keel_tensor_type *outputs;
} keel_shape_args;

/** A kernel's view of a tensor. It is an array element, so it never grows. */
typedef struct keel_operand {
  keel_layout layout; /**< An absent one has KEEL_DTYPE_NONE. */
  void *data;         /**< The element whose indices are all 0. NULL while planning. Inputs must not be written. */
} keel_operand;

/** The arguments of a kernel. Its arrays are in the order of `schema`. It may grow at its end. */
typedef struct keel_kernel_args {
  size_t size;
  void *user;
  keel_report_fn report;
  const keel_schema *schema;
  const keel_attr *attrs;
  const keel_operand *inputs;
  const keel_operand *outputs;
  void *scratch;         /**< Shared by all tiles of a run, and kept from phase to phase. Aligned to 64, not cleared. */
  void *tile_scratch;    /**< This tile's alone, until it returns. Likewise. */
  int64_t scratch_bytes; /**< What the plan asked for. 0 while planning. */
  int64_t tile_scratch_bytes; /**< Likewise. */
} keel_kernel_args;

/** The most phases of a kernel. It is fixed. */
#define KEEL_MAX_PHASES 8

/** How a kernel cuts up its work. Keel sets `size`, and the rest starts as 0. It may grow at its end. */
typedef struct keel_tiling {
  size_t size;
  /** For each phase. Its tiles run in any order, on any threads, once those of the phases before have ended. */
  int64_t tiles[KEEL_MAX_PHASES];
  int64_t scratch_bytes;
  int64_t tile_scratch_bytes;
} keel_tiling;

/** The kernel takes any strides and alignment. Without this it sees dense tensors, aligned to one element. */
#define KEEL_CUSTOM_STRIDED 1U

/** An operator's definition. It may grow at its end: start from zeros and set `size`. */
typedef struct keel_custom_op {
  size_t size;    /**< sizeof(keel_custom_op). */
  uint64_t flags; /**< KEEL_CUSTOM_... */
  /**
   * It is copied. Its name is two identifiers joined by a dot, "acme.swish", which no built-in operator's will ever be.
   * A NULL text other than a name or shape means "", and an attribute whose bounds are both 0 has none.
   */
  const keel_schema *schema;
  /** Optional, if the ports' patterns say everything. Refuses inputs that do not fit, and completes the outputs. */
  keel_status (*shape_rule)(const keel_shape_args *args);
  /** Called before the first run on some layouts, and perhaps again. Aim for tiles of 10 to 100 microseconds. */
  keel_status (*plan)(const keel_kernel_args *args, keel_tiling *out_tiling);
  /** Does one tile. A failure fails the command. */
  keel_status (*run_tile)(const keel_kernel_args *args, int64_t phase, int64_t tile);
  void *user;
  /** Optional. Called when no registration, graph, operator or command needs the functions any more. */
  keel_release_fn release;
} keel_custom_op;

/**
 * Makes the operator known to this process, until the registration's last release. Graphs and operators that use it
 * keep working after that. keel_schema_find() gives its schema for as long; keel_schema_list() leaves it out.
 *
 * `release` is not called if this call fails.
 *
 * @retval KEEL_INVALID_ARGUMENT  The definition is incomplete, or its schema contradicts itself.
 * @retval KEEL_INVALID_STATE     The name is registered already.
 * @since 1.0
 */
KEEL_API keel_status keel_registration_create(const keel_custom_op *op,
                                              keel_registration **out_registration) KEEL_NOEXCEPT;

/** Adds a reference. @since 1.0 */
KEEL_API keel_status keel_registration_retain(keel_registration *registration) KEEL_NOEXCEPT;

/** Drops a reference. @since 1.0 */
KEEL_API keel_status keel_registration_release(keel_registration *registration) KEEL_NOEXCEPT;

/** The type of keel_operators_entry(). */
typedef const keel_custom_op *const *(*keel_operators_entry_fn)(uint32_t version);

/**
 * Defined by a plugin, not by Keel. Gives its operators, in a list that ends with NULL. `version` is keel_version(), so
 * that it can leave out those that need a later one.
 *
 * A plugin is a shared library called `keel-operators-NAME.so` in a plugin folder, and its operators' names start with
 * "NAME.". It need not link to libkeel. It is loaded when one of them is first named or listed, and stays as long as
 * Keel does, so `release` is never called.
 * @since 1.0
 */
__attribute__((visibility("default"))) const keel_custom_op *const *keel_operators_entry(uint32_t version);

KEEL_END_DECLS

#endif
