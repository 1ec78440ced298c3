/**
 * @file How Keel hands work to a driver.
 *
 * A program is a list of nodes: one for an operator, many for a graph. It is prepared once, planned once for each set
 * of concrete layouts, and launched many times. Keel has checked every type, shape, attribute and overlap; the driver
 * checks the values inside tensors. Array elements here never grow. Structs that start with a size may.
 */
#ifndef KEEL_DRIVER_PROGRAM_H
#define KEEL_DRIVER_PROGRAM_H

#include <keel/custom_op.h>

KEEL_BEGIN_DECLS

/** A place in device memory. Keel never looks behind `memory`, and never does arithmetic on it. */
typedef struct keel_buffer {
  void *memory;   /**< From `allocate`, or from keel_tensor_wrap(). */
  int64_t offset; /**< Bytes. */
} keel_buffer;

#define KEEL_PROGRAM_CONSTANT 1U /**< It has the same elements in every run. */
#define KEEL_PROGRAM_EXTERNAL 2U /**< It is, or is part of, a tensor that the caller passes to a run. */
#define KEEL_PROGRAM_IN_FILE 4U  /**< A constant in a model file: pack or copy it, and mark it unused. */

/** What is known of a value before any run. */
typedef struct keel_program_value {
  /** Complete for a constant. Otherwise without strides, and with -1 for open sizes, or with no type at all. */
  keel_layout layout;
  keel_buffer constant; /**< A constant's first element. */
  int32_t source;       /**< The earlier value whose memory this one views or updates, or -1. */
  uint32_t flags;       /**< KEEL_PROGRAM_... */
} keel_program_value;

/** One use of an operator. It and all that it points to last as long as the program. */
typedef struct keel_program_node {
  const keel_schema *schema;
  /** One per attribute of the schema, in its order. Refuse any that you do not know, unless it has its default. */
  const keel_attr *attrs;
  /**
   * Indices of values, in schema order; -1 is absent. A lone operator has a value at every port, and only a plan says
   * which are present. So refuse a port that you do not know in `plan`, and only if it is present there.
   */
  const int32_t *inputs;
  size_t input_count;
  const int32_t *outputs;
  size_t output_count;
  const keel_custom_op *custom; /**< The definition of a user's operator, or NULL for a built-in one. */
} keel_program_node;

#define KEEL_PREPARE_NO_FUSION 1U /**< Each node must run by itself. */

/** The arguments of `prepare`. `nodes` lasts as long as the program, and the rest until the call returns. */
typedef struct keel_prepare_args {
  size_t size;
  uint64_t flags; /**< KEEL_PREPARE_... */
  const keel_program_node *nodes;
  size_t node_count;
  const keel_program_value *values;
  size_t value_count;
  /** One per node, all 0. Set it for a node that runs fused with the one before: their values then share no memory. */
  uint8_t *fused;
  /** One per value, all 0. Set it for a value that launches never touch: Keel gives it no memory, or lets it go. */
  uint8_t *unused;
  /** Call now and then while packing a constant. If it is a mapped file, Keel gives back the pages read so far. */
  void (*trim)(const struct keel_prepare_args *args, int32_t value);
  /**
   * Call before allocating memory that the program keeps, which counts against its context's budget. A failure has its
   * message set, so return it as it is.
   */
  keel_status (*charge)(const struct keel_prepare_args *args, int64_t bytes);
  /** The group of the program's collectives, or NULL if it has none. See driver_group.h. */
  const struct keel_driver_group *group;
} keel_prepare_args;

/** The first element is not aligned to its own size, counting from address 0 on the host and elsewhere from `memory`.
 */
#define KEEL_PLACEMENT_MISALIGNED 1U

/** Where a value is in every launch of one plan. */
typedef struct keel_placement {
  keel_layout layout; /**< KEEL_DTYPE_NONE means that the value is absent from this plan. It may have no elements. */
  int64_t buffer;     /**< An index into keel_launch_args::buffers, or -1 for a constant or an unused value. */
  int64_t offset;     /**< Bytes from that buffer to the first element. */
  uint64_t flags;     /**< KEEL_PLACEMENT_... */
} keel_placement;

/** All of the command has run or, on a device with fences, is in the stream. */
#define KEEL_LAUNCH_DONE 0
/** Part of it remains. Keel launches it again, from the cursor, when its turn comes. */
#define KEEL_LAUNCH_YIELDED 1
/** Likewise, but only after keel_services::wake. Other queues run meanwhile. */
#define KEEL_LAUNCH_BLOCKED 2

/**
 * More urgent work may come: keep slices short. Its thread first needs a core, so if you keep the host's busy, offer
 * them often.
 */
#define KEEL_HINT_CONTESTED 1U

/** In place of a node: the whole of a launch. */
#define KEEL_WHOLE_LAUNCH (-1)

/**
 * Reports that the step which begins with the node `node` ran between two times of keel_services::now_ns. `finished` is
 * 0 if a later launch goes on with it. Calls for one command come one at a time, from any thread.
 */
typedef void (*keel_time_fn)(void *sink, int64_t node, int64_t start_ns, int64_t end_ns, int32_t finished);

/** The arguments of `launch`. The struct lasts until the call returns; the memory, until the command has ended. */
typedef struct keel_launch_args {
  size_t size;
  void *plan;
  void *stream;
  const keel_buffer *buffers;
  size_t buffer_count;
  keel_buffer scratch; /**< As many bytes as `plan` asked for, 64-byte aligned, kept between a command's launches. */
  uint64_t *cursor;    /**< 0 at a command's first launch. The driver keeps its place here. */
  /** Becomes non-zero when Keel wants the device back. Read it atomically, and yield as soon as you can. */
  const uint32_t *yield;
  int64_t deadline_ns; /**< Yield by this time of keel_services::now_ns too. INT64_MAX if there is none. */
  int64_t width;       /**< Use no more than this: the width of the queue's context, which may not be the program's. */
  uint64_t flags;      /**< KEEL_HINT_... Ignore those that you do not know. */
  /** For a launch that does its work before it returns: call it by then for each step that ended or stopped. It may be
   * NULL. */
  keel_time_fn report_time;
  void *sink;
  /**
   * On a device with fences, it may say here how many nanoseconds the work that it issued should take. Keel then sends
   * the next launch sooner after a very brief one.
   */
  int64_t *out_expected_ns;
} keel_launch_args;

KEEL_END_DECLS

#endif
