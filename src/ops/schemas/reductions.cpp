#include "ops/schemas/schemas.h"

namespace keel::schemas {

Family reductions_family() { return {}; }

}  // namespace keel::schemas
