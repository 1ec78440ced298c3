/* What the Fortran module cannot do in Fortran: read a descriptor, convert without trapping, and lock. */
#include <ISO_Fortran_binding.h>
#include <keel/tensor.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>

/* The type keel_array, and its faults, are declared again in array.f90. */
enum { FORTRAN_MAX_RANK = 15 };
enum { FAULT_TYPE = -1, FAULT_ASSUMED_SIZE = -2, FAULT_STRIDE = -3, FAULT_UNALLOCATED = -4 };

typedef struct keel_array {
  void* data;
  keel_dtype dtype; /* Or a fault. */
  int32_t rank;
  int64_t shape[FORTRAN_MAX_RANK];
  int64_t strides[FORTRAN_MAX_RANK];
} keel_array;

static keel_dtype dtype_of(const CFI_cdesc_t* array) {
  const CFI_type_t type = array->type;
  if (type == CFI_type_float) return KEEL_F32;
  if (type == CFI_type_double) return KEEL_F64;
  if (type == CFI_type_int8_t || type == CFI_type_signed_char) return KEEL_I8;
  if (type == CFI_type_int32_t || type == CFI_type_int) return KEEL_I32;
  if (type == CFI_type_int64_t || type == CFI_type_long) return KEEL_I64;
  return type == CFI_type_Bool ? KEEL_BOOL : FAULT_TYPE;
}

void keel_fortran_describe(const CFI_cdesc_t* array, keel_array* out) {
  out->data = array->base_addr;
  out->dtype = dtype_of(array);
  out->rank = (unsigned char)array->rank;
  if (out->dtype == FAULT_TYPE) return;
  const int64_t size = (int64_t)array->elem_len;
  bool empty = false;
  for (int32_t axis = 0; axis < out->rank; axis++) {
    const CFI_dim_t* dim = &array->dim[axis];
    /* gfortran gives upper - lower + 1 even where that is negative. The last -1 may be either. */
    if (dim->extent == -1 && axis == out->rank - 1) out->dtype = FAULT_ASSUMED_SIZE;
    if (dim->extent > 1 && dim->sm % size != 0) out->dtype = FAULT_STRIDE;
    out->shape[axis] = dim->extent < 0 ? 0 : dim->extent;
    out->strides[axis] = dim->sm / size;
    empty |= dim->extent <= 0;
  }
  if (!out->data && !empty) out->dtype = FAULT_UNALLOCATED;
}

keel_array keel_fortran_array(const CFI_cdesc_t* array) {
  keel_array described = {0};
  keel_fortran_describe(array, &described);
  return described;
}

/*
 * gfortran copies a section of components, such as cells%t, for any procedure that is not bind(c), even to a target.
 * Its own descriptor, which this takes, gives the copy away: every variable comes with lower bounds of 1.
 */
int keel_fortran_is_copy_(const void* descriptor) {
#ifdef CFI_type_kind_shift
  const struct {
    void* data;
    ptrdiff_t offset;
    size_t element_bytes;
    int version;
    signed char rank, type;
    short attribute;
    ptrdiff_t span, first_stride, first_lower_bound;
  }* array = descriptor;
  return array->rank > 0 && array->first_lower_bound == 0;
#else
  (void)descriptor;
  return 0;
#endif
}

/* These look at the bits first, since even comparing a signalling NaN would stop a program that traps. */
static float narrowed(double value) {
  const uint64_t sign = UINT64_C(1) << 63, infinity = UINT64_C(0x7ff) << 52, quiet = UINT64_C(1) << 51;
  const uint64_t largest_float = UINT64_C(0x47efffffe0000000), first_overflow = UINT64_C(0x47effffff0000000);
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  const uint64_t magnitude = bits & ~sign;
  if (__builtin_expect(magnitude > largest_float, 0)) {
    bits =
        magnitude > infinity ? bits | quiet : (bits & sign) | (magnitude < first_overflow ? largest_float : infinity);
    memcpy(&value, &bits, sizeof value);
  }
  return (float)value;
}

static double widened(float value) {
  const uint32_t infinity = UINT32_C(0xff) << 23, quiet = UINT32_C(1) << 22;
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  if ((bits & INT32_MAX) > infinity) bits |= quiet;
  memcpy(&value, &bits, sizeof value);
  return value;
}

typedef struct side {
  char* data;
  int64_t step; /* In bytes. */
  keel_dtype dtype;
} side;

static void copy_row(side to, side from, int64_t count) {
  if (to.dtype == from.dtype) {
    const size_t size = keel_dtype_size(to.dtype);
    if (to.step == from.step && to.step == (int64_t)size) {
      memcpy(to.data, from.data, (size_t)count * size);
      return;
    }
    for (int64_t i = 0; i < count; i++) memcpy(to.data + i * to.step, from.data + i * from.step, size);
  } else if (to.dtype == KEEL_F32) {
    for (int64_t i = 0; i < count; i++)
      *(float*)(to.data + i * to.step) = narrowed(*(double*)(from.data + i * from.step));
  } else {
    for (int64_t i = 0; i < count; i++)
      *(double*)(to.data + i * to.step) = widened(*(float*)(from.data + i * from.step));
  }
}

/* Copies between an array in C's order and dense memory. Their types are the same, or f32 and f64. */
void keel_fortran_copy(const keel_array* array, void* dense, keel_dtype dense_dtype, bool to_dense) {
  const int64_t size = (int64_t)keel_dtype_size(array->dtype);
  const int32_t last = array->rank - 1;
  const int64_t length = last < 0 ? 1 : array->shape[last];
  side strided = {array->data, last < 0 ? size : array->strides[last] * size, array->dtype};
  side packed = {dense, (int64_t)keel_dtype_size(dense_dtype), dense_dtype};
  int64_t index[FORTRAN_MAX_RANK];
  for (int32_t axis = 0; axis <= last; axis++) {
    if (array->shape[axis] == 0) return;
    index[axis] = 0;
  }
  for (;;) {
    copy_row(to_dense ? packed : strided, to_dense ? strided : packed, length);
    packed.data += length * packed.step;
    int32_t axis = last - 1;
    for (; axis >= 0 && ++index[axis] == array->shape[axis]; axis--) {
      strided.data -= (index[axis] - 1) * array->strides[axis] * size;
      index[axis] = 0;
    }
    if (axis < 0) return;
    strided.data += array->strides[axis] * size;
  }
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void keel_fortran_lock(void) { pthread_mutex_lock(&mutex); }

void keel_fortran_unlock(void) { pthread_mutex_unlock(&mutex); }
