// e^x and what is made of it, to about one unit in the last place. OpenCL allows its own three, and five for tanh.

// Adding it rounds to a whole number, which is left in the low bits with the bias of an exponent.
#define EXPONENT_MAKER (12582912.0f + 127.0f)

// (e^r − 1)/r, for |r| up to ln 2/2.
DEVICE float exp_slope(float r) {
  const float higher = fma(fma(1.3814613e-3f, r, 8.3687100e-3f), r, 4.1668389e-2f);
  return fma(fma(fma(higher, r, 0.16666521f), r, 0.49999994f), r, 1.0f);
}

// For x at most 0, or NaN. Results that would be subnormal are 0.
DEVICE float exp_of_negative(float x) {
  const float exponent = fma(x, 1.44269504f, EXPONENT_MAKER);
  const float n = exponent - EXPONENT_MAKER;
  const float r = fma(n, 2.12194440e-4f, fma(n, -0.693359375f, x));
  return x < -87.33655f ? 0.0f : fma(exp_slope(r), r, 1.0f) * as_float(as_uint(exponent) << 23);
}

// e^x − 1 for x at most 0, which keeps its digits near 0.
DEVICE float exp_less_one(float x) {
  const float t = x < -20.0f ? -20.0f : x;
  const float exponent = fma(t, 1.44269504f, EXPONENT_MAKER);
  // One term of ln 2 is enough, since its error grows only as the exponential vanishes.
  const float r = fma(exponent - EXPONENT_MAKER, -0.693147181f, t);
  const float power = as_float(as_uint(exponent) << 23);
  return fma(r * exp_slope(r), power, power - 1.0f);
}

// With m = e^−2|x| − 1, tanh |x| = −m/(2 + m).
DEVICE float tanh_of(float x) {
  const float m = exp_less_one(-2.0f * fabs(x));
  return copysign(m / (2.0f + m), x);
}
