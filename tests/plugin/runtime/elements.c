#include "elements.h"

#include <math.h>
#include <string.h>

/* Elements pass through this, since a tensor's address need not be aligned. */
union element {
  float f32;
  _Float16 f16;
  uint16_t bf16;
  double f64;
  int8_t i8;
  uint8_t u8;
  int32_t i32;
  int64_t i64;
};

bool is_present(const mockrt_tensor *tensor) { return tensor->type != MOCKRT_ABSENT; }

bool is_float(const mockrt_tensor *tensor) { return tensor->type >= MOCKRT_F32 && tensor->type <= MOCKRT_F64; }

int64_t element_size(mockrt_type type) {
  static const int64_t sizes[] = {
      [MOCKRT_F32] = 4, [MOCKRT_F16] = 2, [MOCKRT_BF16] = 2, [MOCKRT_F64] = 8,  [MOCKRT_I8] = 1,
      [MOCKRT_U8] = 1,  [MOCKRT_I32] = 4, [MOCKRT_I64] = 8,  [MOCKRT_BOOL] = 1,
  };
  return sizes[type];
}

int64_t element_count(const mockrt_tensor *tensor) {
  int64_t count = 1;
  for (int axis = 0; axis < tensor->rank; ++axis) count *= tensor->shape[axis];
  return count;
}

char *element_at(const mockrt_tensor *tensor, int64_t position) {
  int64_t offset = 0;
  for (int axis = tensor->rank - 1; axis >= 0; --axis) {
    offset += position % tensor->shape[axis] * tensor->strides[axis];
    position /= tensor->shape[axis];
  }
  return tensor->address + offset * element_size(tensor->type);
}

mockrt_tensor broadcast(const mockrt_tensor *tensor, const mockrt_tensor *like) {
  mockrt_tensor result = *like;
  result.address = tensor->address;
  result.type = tensor->type;
  for (int axis = 0; axis < like->rank; ++axis) {
    const int own = axis - (like->rank - tensor->rank);
    result.strides[axis] = own < 0 || tensor->shape[own] == 1 ? 0 : tensor->strides[own];
  }
  return result;
}

static union element load(const mockrt_tensor *tensor, int64_t position) {
  union element element = {.i64 = 0};
  memcpy(&element, element_at(tensor, position), element_size(tensor->type));
  return element;
}

static void store(const mockrt_tensor *tensor, int64_t position, union element element) {
  memcpy(element_at(tensor, position), &element, element_size(tensor->type));
}

/* bf16 is the high half of an f32. */
static uint16_t to_bf16(float value) {
  const uint32_t bits = (uint32_t)(union element){.f32 = value}.i32;
  return isnan(value) ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

static float from_bf16(uint16_t bits) { return (union element){.i32 = (int32_t)((uint32_t)bits << 16)}.f32; }

static union element encode_float(mockrt_type type, double value) {
  if (type == MOCKRT_F32) return (union element){.f32 = (float)value};
  if (type == MOCKRT_F16) return (union element){.f16 = (_Float16)value};
  if (type == MOCKRT_BF16) return (union element){.bf16 = to_bf16((float)value)};
  return (union element){.f64 = value};
}

static double decode_float(mockrt_type type, union element element) {
  if (type == MOCKRT_F32) return element.f32;
  if (type == MOCKRT_F16) return (double)element.f16;
  if (type == MOCKRT_BF16) return from_bf16(element.bf16);
  return element.f64;
}

static int64_t saturate(mockrt_type type, double value) {
  static const int64_t ranges[][2] = {
      [MOCKRT_I8] = {INT8_MIN, INT8_MAX},
      [MOCKRT_U8] = {0, UINT8_MAX},
      [MOCKRT_I32] = {INT32_MIN, INT32_MAX},
      [MOCKRT_I64] = {INT64_MIN, INT64_MAX},
  };
  if (isnan(value)) return 0;
  if (value <= (double)ranges[type][0]) return ranges[type][0];
  if (value >= (double)ranges[type][1]) return ranges[type][1];
  return (int64_t)value;
}

double round_to(mockrt_type type, double value) { return decode_float(type, encode_float(type, value)); }

double load_real(const mockrt_tensor *tensor, int64_t position) {
  return is_float(tensor) ? decode_float(tensor->type, load(tensor, position)) : (double)load_integer(tensor, position);
}

int64_t load_integer(const mockrt_tensor *tensor, int64_t position) {
  const union element element = load(tensor, position);
  if (tensor->type == MOCKRT_I8) return element.i8;
  if (tensor->type == MOCKRT_U8) return element.u8;
  if (tensor->type == MOCKRT_I32) return element.i32;
  if (tensor->type == MOCKRT_BOOL) return element.u8 != 0;
  return element.i64;
}

void store_real(const mockrt_tensor *tensor, int64_t position, double value) {
  if (is_float(tensor)) {
    store(tensor, position, encode_float(tensor->type, value));
  } else {
    store_integer(tensor, position, tensor->type == MOCKRT_BOOL ? value != 0 : saturate(tensor->type, value));
  }
}

void store_integer(const mockrt_tensor *tensor, int64_t position, int64_t value) {
  union element element = {.i64 = value};
  if (tensor->type == MOCKRT_I8 || tensor->type == MOCKRT_U8) element.u8 = (uint8_t)value;
  if (tensor->type == MOCKRT_I32) element.i32 = (int32_t)value;
  if (tensor->type == MOCKRT_BOOL) element.u8 = value != 0;
  store(tensor, position, is_float(tensor) ? encode_float(tensor->type, (double)value) : element);
}

void move_element(const mockrt_tensor *target, int64_t to, const mockrt_tensor *source, int64_t from) {
  if (target->type == source->type) {
    store(target, to, load(source, from));
  } else if (is_float(source)) {
    store_real(target, to, load_real(source, from));
  } else {
    store_integer(target, to, load_integer(source, from));
  }
}
