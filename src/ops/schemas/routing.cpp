#include "ops/schemas/schemas.h"

namespace keel::schemas {

Family routing_family() { return {}; }

}  // namespace keel::schemas
