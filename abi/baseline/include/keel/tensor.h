/* Frozen by abi/check --record, without its comments. Do not edit. */
#ifndef KEEL_TENSOR_H
#define KEEL_TENSOR_H
#include <keel/attr.h>
KEEL_BEGIN_DECLS
typedef int32_t keel_dtype;
#define KEEL_DTYPE_NONE 0
#define KEEL_F32 1
#define KEEL_F16 2
#define KEEL_BF16 3
#define KEEL_F64 4
#define KEEL_I8 5
#define KEEL_U8 6
#define KEEL_I32 7
#define KEEL_I64 8
#define KEEL_BOOL 9
#define KEEL_MAX_RANK 16
#define KEEL_MAX_TENSOR_BYTES (INT64_C(1) << 48)
#define KEEL_TENSOR_READ_ONLY 1U
typedef struct keel_tensor_type {
  keel_dtype dtype;
  int32_t rank;
  int64_t shape[KEEL_MAX_RANK];
} keel_tensor_type;
typedef struct keel_layout {
  keel_tensor_type type;
  int64_t strides[KEEL_MAX_RANK];
} keel_layout;
typedef struct keel_tensor_desc {
  size_t size;
  keel_dtype dtype;
  uint32_t flags;
  size_t rank;
  const int64_t *shape;
  const int64_t *strides;
  void *memory;
  int64_t offset;
} keel_tensor_desc;
KEEL_API const char *keel_dtype_name(keel_dtype dtype) KEEL_NOEXCEPT;
KEEL_API size_t keel_dtype_size(keel_dtype dtype) KEEL_NOEXCEPT;
KEEL_API keel_status keel_tensor_create(keel_device *device, keel_dtype dtype, const int64_t *shape, size_t rank,
                                        const keel_attr *options, size_t option_count,
                                        keel_tensor **out_tensor) KEEL_NOEXCEPT;
KEEL_API keel_status keel_tensor_wrap(keel_device *device, const keel_tensor_desc *desc, keel_release_fn release,
                                      void *user, keel_tensor **out_tensor) KEEL_NOEXCEPT;
KEEL_API keel_status keel_tensor_map(keel_device *device, const char *path, int64_t offset, keel_dtype dtype,
                                     const int64_t *shape, size_t rank, keel_tensor **out_tensor) KEEL_NOEXCEPT;
KEEL_API keel_status keel_tensor_describe(keel_tensor *tensor, keel_tensor_desc *out_desc) KEEL_NOEXCEPT;
KEEL_API keel_status keel_tensor_device(keel_tensor *tensor, keel_device **out_device) KEEL_NOEXCEPT;
KEEL_API keel_status keel_tensor_view(keel_tensor *tensor, const int64_t *shape, const int64_t *strides, size_t rank,
                                      int64_t offset, keel_tensor **out_view) KEEL_NOEXCEPT;
KEEL_API keel_status keel_tensor_reshape(keel_tensor *tensor, const int64_t *shape, size_t rank,
                                         keel_tensor **out_view) KEEL_NOEXCEPT;
KEEL_API keel_status keel_tensor_slice(keel_tensor *tensor, int32_t axis, int64_t start, int64_t end, int64_t step,
                                       keel_tensor **out_view) KEEL_NOEXCEPT;
KEEL_API keel_status keel_tensor_permute(keel_tensor *tensor, const int64_t *axes, size_t rank,
                                         keel_tensor **out_view) KEEL_NOEXCEPT;
KEEL_API keel_status keel_tensor_copy(keel_tensor *target, keel_tensor *source, keel_queue *queue,
                                      keel_event **out_event) KEEL_NOEXCEPT;
KEEL_API keel_status keel_tensor_fill(keel_tensor *tensor, double value, keel_queue *queue,
                                      keel_event **out_event) KEEL_NOEXCEPT;
KEEL_API keel_status keel_tensor_read(keel_tensor *tensor, void *data, size_t bytes) KEEL_NOEXCEPT;
KEEL_API keel_status keel_tensor_write(keel_tensor *tensor, const void *data, size_t bytes) KEEL_NOEXCEPT;
KEEL_API keel_status keel_tensor_retain(keel_tensor *tensor) KEEL_NOEXCEPT;
KEEL_API keel_status keel_tensor_release(keel_tensor *tensor) KEEL_NOEXCEPT;
KEEL_END_DECLS
#endif
