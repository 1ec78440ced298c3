// The rope that can be fused with what follows it: every channel turns, pairs are half a head apart, and each token has
// its own row of the tables.
#include "octets.cl"

// Gives eight channels and their partners, with the bits of rope if it `turns`.
DEVICE void turn(bool turns, const Octet* halves, int dtype, const Octet* cosines, int cos_dtype, const Octet* sines,
                 int sin_dtype, float turned[2][8]) {
  UNROLL for (int i = 0; i < 8; ++i) {
    const float a = value_in(&halves[0], dtype, i), b = value_in(&halves[1], dtype, i);
    const float c = value_in(cosines, cos_dtype, i), s = value_in(sines, sin_dtype, i);
    turned[0][i] = turns ? rounded_to(dtype, a * c - b * s) : a;
    turned[1][i] = turns ? rounded_to(dtype, b * c + a * s) : b;
  }
}
