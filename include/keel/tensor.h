/**
 * @file Tensors: storage on a device, with a type, a shape and strides. Only the elements ever change.
 *
 * Axes run from slowest to fastest, as in C. Strides count elements and may be zero or negative. A tensor can be used
 * by every context on its processor.
 *
 * Calls that end in `queue, out_event` submit a command, as keel_op_run() describes.
 */
#ifndef KEEL_TENSOR_H
#define KEEL_TENSOR_H

#include <keel/attr.h>

KEEL_BEGIN_DECLS

typedef int32_t keel_dtype;
#define KEEL_DTYPE_NONE 0 /**< Marks an absent tensor. */
#define KEEL_F32 1
#define KEEL_F16 2
#define KEEL_BF16 3
#define KEEL_F64 4 /**< For storage and casts. */
#define KEEL_I8 5
#define KEEL_U8 6
#define KEEL_I32 7
#define KEEL_I64 8
#define KEEL_BOOL 9 /**< One byte; any value but 0 is true. */

/** The most axes of a tensor. It is fixed. */
#define KEEL_MAX_RANK 16
/** The most bytes that a tensor may hold or span. */
#define KEEL_MAX_TENSOR_BYTES (INT64_C(1) << 48)

/** Keel refuses to write to the tensor, or to any view of it. */
#define KEEL_TENSOR_READ_ONLY 1U

/** A tensor's type and shape, without its data. It is an array element, so it never grows. */
typedef struct keel_tensor_type {
  keel_dtype dtype;
  int32_t rank;
  int64_t shape[KEEL_MAX_RANK];
} keel_tensor_type;

/** How elements lie around the one whose indices are all 0. It is an array element, so it never grows. */
typedef struct keel_layout {
  keel_tensor_type type;
  int64_t strides[KEEL_MAX_RANK];
} keel_layout;

/** Where a tensor's elements are. It may grow at its end: start from zeros and set `size`. */
typedef struct keel_tensor_desc {
  size_t size; /**< sizeof(keel_tensor_desc). */
  keel_dtype dtype;
  uint32_t flags; /**< KEEL_TENSOR_... */
  size_t rank;
  const int64_t *shape;
  const int64_t *strides; /**< NULL means dense. */
  void *memory;           /**< An address on the host; elsewhere, the vendor's device pointer or buffer handle. */
  int64_t offset;         /**< Bytes from `memory` to the element whose indices are all 0. */
} keel_tensor_desc;

/** A type's name as static text, such as "bf16"; "unknown" if it has none. @since 1.0 */
KEEL_API const char *keel_dtype_name(keel_dtype dtype) KEEL_NOEXCEPT;

/** The bytes in one element, or 0 for an unknown type. @since 1.0 */
KEEL_API size_t keel_dtype_size(keel_dtype dtype) KEEL_NOEXCEPT;

/**
 * Allocates a dense tensor, aligned to 64 bytes, whose elements are unspecified.
 *
 * With the option `shareable` (int, default 0), keel_tensor_export() can offer it to other processes. It then takes all
 * of its memory at once. Otherwise, on the host, pages that are never written take no memory.
 *
 * @retval KEEL_LIMIT_EXCEEDED  The rank or size is past its limit.
 * @retval KEEL_OUT_OF_MEMORY   The device, or the context's budget, has too little.
 * @retval KEEL_UNSUPPORTED     It is to be shareable, and the driver cannot share memory.
 * @since 1.0
 */
KEEL_API keel_status keel_tensor_create(keel_device *device, keel_dtype dtype, const int64_t *shape, size_t rank,
                                        const keel_attr *options, size_t option_count,
                                        keel_tensor **out_tensor) KEEL_NOEXCEPT;

/**
 * Makes a tensor of the caller's memory on `device`, without a copy. The host takes any alignment.
 *
 * `release(user)` is called when no tensor, view, operator or command needs the memory any more, and is not called if
 * this call fails. Both may be NULL. `desc->memory` may be NULL only if there are no elements.
 *
 * @retval KEEL_UNSUPPORTED  `desc` is from a later version, and sets a field that this one does not have.
 * @since 1.0
 */
KEEL_API keel_status keel_tensor_wrap(keel_device *device, const keel_tensor_desc *desc, keel_release_fn release,
                                      void *user, keel_tensor **out_tensor) KEEL_NOEXCEPT;

/**
 * Maps a dense, read-only tensor that starts `offset` bytes into the file at `path`. `device` must be the host.
 *
 * This is the cheapest source for constants: Keel gives its pages back while it packs or uploads them. The file must
 * not change or shrink while the tensor lives.
 *
 * @retval KEEL_IO_ERROR  The file cannot be opened, or ends before the tensor does.
 * @since 1.0
 */
KEEL_API keel_status keel_tensor_map(keel_device *device, const char *path, int64_t offset, keel_dtype dtype,
                                     const int64_t *shape, size_t rank, keel_tensor **out_tensor) KEEL_NOEXCEPT;

/**
 * Fills in `out_desc`, whose `size` the caller has set. Its pointers last as long as `tensor`; `strides` is given.
 * @since 1.0
 */
KEEL_API keel_status keel_tensor_describe(keel_tensor *tensor, keel_tensor_desc *out_desc) KEEL_NOEXCEPT;

/** Gives a new reference to the context that the tensor was made in. @since 1.0 */
KEEL_API keel_status keel_tensor_device(keel_tensor *tensor, keel_device **out_device) KEEL_NOEXCEPT;

/**
 * Makes any view of the same storage. It starts `offset` elements after `tensor` does; NULL `strides` means dense.
 *
 * @retval KEEL_INVALID_ARGUMENT  The view reaches outside the storage.
 * @since 1.0
 */
KEEL_API keel_status keel_tensor_view(keel_tensor *tensor, const int64_t *shape, const int64_t *strides, size_t rank,
                                      int64_t offset, keel_tensor **out_view) KEEL_NOEXCEPT;

/**
 * Makes a view of the same elements, in the same order, with another shape. One size may be -1, for "the rest".
 *
 * @retval KEEL_INVALID_ARGUMENT  The element count differs, or the strides allow no such view.
 * @since 1.0
 */
KEEL_API keel_status keel_tensor_reshape(keel_tensor *tensor, const int64_t *shape, size_t rank,
                                         keel_tensor **out_view) KEEL_NOEXCEPT;

/**
 * Makes a view of the indices `start`, `start + step`, ... before `end` on one axis. As in Python, a negative axis or
 * bound counts from the end and bounds are then clamped, so INT64_MAX and INT64_MIN mean "all the way".
 * @since 1.0
 */
KEEL_API keel_status keel_tensor_slice(keel_tensor *tensor, int32_t axis, int64_t start, int64_t end, int64_t step,
                                       keel_tensor **out_view) KEEL_NOEXCEPT;

/** Makes a view whose axis `i` is axis `axes[i]` of `tensor`. @since 1.0 */
KEEL_API keel_status keel_tensor_permute(keel_tensor *tensor, const int64_t *axes, size_t rank,
                                         keel_tensor **out_view) KEEL_NOEXCEPT;

/**
 * Copies `source` to `target`, which has the same type and shape. Either may be strided.
 *
 * `queue` is on the processor that is not the host, if there is one.
 *
 * @retval KEEL_UNSUPPORTED  They are on two processors, and neither is the host.
 * @since 1.0
 */
KEEL_API keel_status keel_tensor_copy(keel_tensor *target, keel_tensor *source, keel_queue *queue,
                                      keel_event **out_event) KEEL_NOEXCEPT;

/**
 * Sets every element to `value`, as the operator `fill` does. For an i64 that no double holds, copy from a view of one
 * element with strides of 0.
 * @since 1.0
 */
KEEL_API keel_status keel_tensor_fill(keel_tensor *tensor, double value, keel_queue *queue,
                                      keel_event **out_event) KEEL_NOEXCEPT;

/**
 * Copies the elements to dense host memory, which must be exactly their size. It is a run with no queue, so it
 * does not wait for commands in any queue.
 * @since 1.0
 */
KEEL_API keel_status keel_tensor_read(keel_tensor *tensor, void *data, size_t bytes) KEEL_NOEXCEPT;

/** The reverse of keel_tensor_read(). @since 1.0 */
KEEL_API keel_status keel_tensor_write(keel_tensor *tensor, const void *data, size_t bytes) KEEL_NOEXCEPT;

/** Adds a reference. @since 1.0 */
KEEL_API keel_status keel_tensor_retain(keel_tensor *tensor) KEEL_NOEXCEPT;

/** Drops a reference. Views and unfinished commands keep the storage alive. @since 1.0 */
KEEL_API keel_status keel_tensor_release(keel_tensor *tensor) KEEL_NOEXCEPT;

KEEL_END_DECLS

#endif
