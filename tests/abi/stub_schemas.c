/* The stub library's schemas. mutations.py edits a copy of this text. */
#include <keel/keel.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define FLOATS (KEEL_DTYPE_BIT(KEEL_F32) | KEEL_DTYPE_BIT(KEEL_F16))

static const keel_port inputs[] = {
    {"x", "... d", "", "", "Rows.", FLOATS, 0}, {"bias", "d", "", "", "Added last.", FLOATS, KEEL_PORT_OPTIONAL},
    /* more inputs */
};

static const keel_port outputs[] = {{"y", "... d", "x", "x", "The result.", FLOATS, 0}};

static const keel_attr_spec attrs[] = {
    {{.name = "epsilon", .kind = KEEL_ATTR_REAL, .real = 1e-6}, "", "Keeps zeros finite.", 0.0, 1.0, 0},
    {{.name = "mode", .kind = KEEL_ATTR_TEXT, .text = "rms"}, "mean peak", "What to divide by.", 0, 0, 0},
    /* more attributes */
};

static const keel_schema copy = {sizeof(keel_schema), "copy", "Copies.", 1000000, inputs, 1, outputs, 1, NULL, 0, 0};
static const keel_schema norm = {
    sizeof(keel_schema), "norm", "Normalises.", 1000000, inputs, COUNT(inputs), outputs, 1, attrs, COUNT(attrs), 0,
};
/* more definitions */

static const keel_schema *const schemas[] = {&copy, &norm};

keel_status keel_schema_list(const keel_schema *const **out_schemas, size_t *out_count) {
  *out_schemas = schemas;
  *out_count = COUNT(schemas);
  return KEEL_OK;
}

const char *keel_dtype_name(keel_dtype dtype) {
  static const char *const names[] = {[KEEL_F32] = "f32", [KEEL_F16] = "f16", [KEEL_BF16] = "bf16"};
  return dtype >= KEEL_F32 && dtype <= KEEL_BF16 ? names[dtype] : "unknown";
}
