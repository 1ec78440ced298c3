#include "ops/schemas/schemas.h"

namespace keel::schemas {

Family quantization_family() { return {}; }

}  // namespace keel::schemas
