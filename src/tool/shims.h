// The shims, which schedule programs that do not use Keel.
#pragma once

namespace keel::tool {

// Sets the environment so that the programs started from now on load the shims that are installed.
void enable_shims();

}  // namespace keel::tool
