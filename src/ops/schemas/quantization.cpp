#include "ops/schemas/codes.h"
#include "ops/schemas/schemas.h"

namespace keel::schemas {
namespace {

constexpr keel_attr_spec kBlock =
    spec::integer("block", 0, {0, KEEL_MAX_TENSOR_BYTES},
                  "How many neighbours on the last axis share a scale. It divides that axis, and is even for 4 bits.");
constexpr const char* kScaleDoc = "Broadcasts to [..., K], or with `block` to [..., K/block].";

int64_t& last_size(Type& type) { return type.shape[type.rank - 1]; }

// Checks `scale` and `zero` against the floats, and gives the shape that has one element for each block.
Type check_blocks(const Signature& s, const Type& floats) {
  const int64_t block = s.attrs().integer("block");
  Type blocks = floats;
  int64_t& size = last_size(blocks);
  if (bits_of(s) == 4 && block % 2 != 0) refuse("'block': expected an even number for 4 bits, got {}", block);
  if (block > 0 && size > 0 && size % block != 0) refuse("'block': expected a divisor of {}, got {}", size, block);
  if (block > 0) size = size < 0 ? kOpenSize : size / block;
  s.expect_broadcast("scale", dims(blocks));
  s.expect_broadcast("zero", dims(blocks));
  if (block == 0) size = 1;
  return blocks;
}

namespace quantize {

constexpr int64_t kLongestSearch = 16384;

constexpr const char* kDoc = R"(Turns floats into 8-bit or 4-bit codes.

`q = saturate(round(x/scale) + zero)`, as ONNX's QuantizeLinear. Ties go to even, and NaN counts as 0.

Without `scale`, each block gets its own, and `block=0` makes the row a block. It is `max|x|/(2^(bits−1) − 1)`; or if
not `symmetric`, `(max − min)/(2^bits − 1)` over a range that includes 0, with the minimum at the lowest code. A block
of zeros gets 1. A block with NaN or infinity, or too large for `scale_dtype`, gets a scale that is not finite.)";
constexpr keel_port kInputs[] = {
    Port{"x", kFloats, "... K", "K is even for 4 bits."},
    Port{"scale", kFloats, "*", kScaleDoc, kOptional},
    Port{"zero", kI8, "*", "The code of 0, one to a byte. Needs `scale`, and broadcasts as that does.", kOptional},
};
constexpr keel_port kOutputs[] = {
    Port{"q", kI8 | kU8, "*", "i8 [..., K], or u8 [..., K/2] for 4 bits."},
    Port{"scale_out", kFloats, "*", "[..., K/block], or [..., 1]. Only without `scale`.", kOptional},
    Port{"zero_out", kI8, "*", "The same shape. Only without `scale`.", kOptional},
};
constexpr keel_attr_spec kAttrs[] = {
    kBits,
    kBlock,
    spec::flag("symmetric", true, "Makes `zero_out` 0."),
    spec::text("scale_dtype", "f32", "f32 f16", "The type of `scale_out`. Codes are computed from the rounded scale."),
    spec::text("method", "range", "range search",
               "\"search\" tries many symmetric scales of either sign, over all the codes, and keeps the one with the "
               "least squared error. It is for weights, in blocks of up to 16,384."),
};

void check_search(const Signature& s) {
  if (s.has("scale") || s.attrs().integer("symmetric") == 0) {
    refuse("'method': \"search\" is for symmetric codes with no 'scale' given");
  }
  const int64_t block = s.attrs().integer("block") > 0 ? s.attrs().integer("block") : s.size("K");
  if (block > kLongestSearch) refuse("'method': \"search\" takes blocks of up to {}, got {}", kLongestSearch, block);
}

void rule(Signature& s) {
  const Type& x = s.in("x");
  if (s.has("zero") && !s.has("scale")) refuse("'zero' needs 'scale', which is absent");
  if (s.attrs().text("method") == "search") check_search(s);
  const Type blocks = check_blocks(s, x);

  Type& q = s.out("q") = make_type(bits_of(s) == 4 ? KEEL_U8 : KEEL_I8, dims(x));
  if (bits_of(s) == 4) {
    int64_t& size = last_size(q);
    if (size > 0 && size % 2 != 0) refuse("'x': expected an even last axis for 4 bits, got {}", describe(x));
    size = size < 0 ? kOpenSize : size / 2;
  }
  const keel_dtype scale_dtype = dtype_named(s.attrs().text("scale_dtype"));
  s.out("scale_out") = s.has("scale") ? Type{} : make_type(scale_dtype, dims(blocks));
  s.out("zero_out") = s.has("scale") ? Type{} : make_type(KEEL_I8, dims(blocks));
}

}  // namespace quantize

namespace dequantize {

constexpr const char* kDoc = R"(Turns 8-bit or 4-bit codes into floats.

`y = (q − zero)·scale`, as ONNX's DequantizeLinear.)";
constexpr keel_port kInputs[] = {
    Port{"q", kI8 | kU8, "... ?", "i8 [..., K], or u8 [..., K/2] for 4 bits."},
    Port{"scale", kFloats, "*", kScaleDoc},
    Port{"zero", kI8, "*", "The code of 0, one to a byte. Broadcasts as `scale` does.", kOptional},
};
constexpr keel_port kOutputs[] = {Port{"y", kFloats, "*", "[..., K]."}};
constexpr keel_attr_spec kAttrs[] = {kBits, kBlock, spec::text("dtype", "f32", kFloatNames, "The result's type.")};

void rule(Signature& s) {
  Type& y = s.out("y") = make_type(s.chosen_dtype(KEEL_F32), dims(s.in("q")));
  last_size(y) = code_count(s, "q");
  check_blocks(s, y);
}

}  // namespace dequantize

constexpr Operator kQuantization[] = {
    {make_schema("dequantize", dequantize::kDoc, dequantize::kInputs, dequantize::kOutputs, dequantize::kAttrs),
     dequantize::rule},
    {make_schema("quantize", quantize::kDoc, quantize::kInputs, quantize::kOutputs, quantize::kAttrs), quantize::rule},
};

}  // namespace

int64_t bits_of(const Signature& s) {
  const int64_t bits = s.attrs().integer("bits");
  if (bits != 4 && bits != 8) refuse("'bits': expected 4 or 8, got {}", bits);
  return bits;
}

int64_t code_count(const Signature& s, std::string_view port) {
  const Type& codes = s.in(port);
  const keel_dtype expected = bits_of(s) == 4 ? KEEL_U8 : KEEL_I8;
  if (codes.dtype != expected) {
    refuse("'{}': expected {} when 'bits' is {}, got {}", port, dtype_name(expected), bits_of(s), describe(codes));
  }
  const int64_t bytes = dims(codes).back();
  if (expected == KEEL_I8) return bytes;
  return bytes < 0 ? kOpenSize : 2 * std::min<int64_t>(bytes, KEEL_MAX_TENSOR_BYTES);
}

Family quantization_family() { return kQuantization; }

}  // namespace keel::schemas
