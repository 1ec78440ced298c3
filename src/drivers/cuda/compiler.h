// From source to a GPU's own machine code, by NVRTC. PTX is no use: a driver older than the compiler refuses it.
#pragma once

#include <cstdint>
#include <string>

namespace keel::cuda {

// The driver has started. Fails with KEEL_UNAVAILABLE.
void load_compiler();

std::string compiler_version();
// Fails with KEEL_UNSUPPORTED if the compiler is older than the chip.
void require_compiler_for(int32_t architecture);
// Separated by spaces.
std::string compiler_options(int32_t architecture);
// Throws with the compiler's log.
std::string compile_to_cubin(const std::string& source, int32_t architecture);

}  // namespace keel::cuda
