// From any type to any other, rounding once. It uses only integers, so a device needs no f64 for it.

DEVICE int fraction_bits(int dtype) {
  if (dtype == F32) return 23;
  if (dtype == F64) return 52;
  return dtype == F16 ? 10 : 7;
}
DEVICE int sign_bit(int dtype) { return 8 * size_of(dtype) - 1; }
// The biased exponent of infinity. Half of it is the bias.
DEVICE int top_exponent(int dtype) { return (1 << (sign_bit(dtype) - fraction_bits(dtype))) - 1; }

// Of any integer type or bool.
DEVICE i64 integer_in(u64 bits, int dtype) {
  if (dtype == I8) return (i8)bits;
  if (dtype == I32) return (i32)bits;
  return dtype == BOOL ? (i64)(bits != 0) : (i64)bits;
}

DEVICE u64 without_sign(i64 integer) {
#ifdef __OPENCL_VERSION__
  return abs(integer);  // Clang turns the other form into an instruction that Oclgrind lacks.
#else
  return integer < 0 ? 0 - (u64)integer : (u64)integer;
#endif
}

// ±digits·2^exponent. Infinity has an exponent that no type reaches.
typedef struct {
  u64 digits;
  int exponent;
  bool negative;
  bool is_nan;
} Number;

DEVICE Number number_in(u64 bits, int dtype) {
  if (!is_float(dtype)) {
    const i64 integer = integer_in(bits, dtype);
    const Number whole = {without_sign(integer), 0, integer < 0, false};
    return whole;
  }
  const int fraction = fraction_bits(dtype), top = top_exponent(dtype), biased = (int)(bits >> fraction) & top;
  const u64 one = (u64)1 << fraction, rest = bits & (one - 1);
  const Number real = {biased > 0 ? one + rest : rest,
                       biased == top ? 1 << 16 : (biased > 0 ? biased : 1) - top / 2 - fraction,
                       (bits >> sign_bit(dtype)) != 0, biased == top && rest != 0};
  return real;
}

// The power of two of its first digit.
DEVICE int magnitude_of(Number number) { return 63 - (int)clz(number.digits) + number.exponent; }

// Truncates and saturates.
DEVICE u64 integer_bits(Number number, int dtype) {
  if (number.is_nan || number.exponent < -63) return 0;
  u64 limit = ((u64)1 << sign_bit(dtype)) - (number.negative ? 0 : 1);
  if (dtype == U8) limit = number.negative ? 0 : 255;
  u64 whole = limit;
  if (magnitude_of(number) < 64) {
    whole = number.exponent < 0 ? number.digits >> -number.exponent : number.digits << number.exponent;
  }
  if (whole > limit) whole = limit;
  return number.negative ? 0 - whole : whole;
}

// Rounds to nearest even.
DEVICE u64 float_bits(Number number, int dtype) {
  const int fraction = fraction_bits(dtype), top = top_exponent(dtype);
  const u64 zero = (u64)number.negative << sign_bit(dtype), infinity = zero | (u64)top << fraction;
  if (number.is_nan) return infinity | (u64)1 << (fraction - 1);
  const int biased = (int)greater(magnitude_of(number) + top / 2, 1);
  const int dropped = biased - top / 2 - fraction - number.exponent;
  if (biased >= top) return infinity;
  if (number.digits == 0 || dropped > 63) return zero;
  u64 kept = dropped > 0 ? number.digits >> dropped : number.digits << -dropped;
  if (dropped > 0) kept += number.digits - (kept << dropped) + (kept & 1) > (u64)1 << (dropped - 1) ? 1 : 0;
  return zero + ((u64)(biased - 1) << fraction) + kept;  // The first digit, and any carry, go into the exponent.
}

// `bits` are as load_bits() gives them, and the result is for store_bits().
DEVICE u64 cast_bits(u64 bits, int from, int to) {
  const Number number = number_in(bits, from);
  if (to == BOOL) return number.digits != 0 ? 1 : 0;
  if (is_float(to)) return float_bits(number, to);
  return is_float(from) ? integer_bits(number, to) : (u64)integer_in(bits, from);
}
