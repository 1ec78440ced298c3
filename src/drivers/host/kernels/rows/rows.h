// Functions of each element, and of each row.
#pragma once

#include "drivers/host/kernels/kernels.h"

namespace keel::host {

std::unique_ptr<Kernel> make_activation(const Node& node);
std::unique_ptr<Kernel> make_dynamic_ntk(const Node& node);
std::unique_ptr<Kernel> make_elementwise(const Node& node);
std::unique_ptr<Kernel> make_fill(const Node& node);
std::unique_ptr<Kernel> make_layer_norm(const Node& node);
std::unique_ptr<Kernel> make_rms_norm(const Node& node);
std::unique_ptr<Kernel> make_rope(const Node& node);
std::unique_ptr<Kernel> make_softmax(const Node& node);

inline constexpr Maker kRowsMakers[] = {
    {"activation", make_activation},
    {"dynamic_ntk", make_dynamic_ntk},
    {"elementwise", make_elementwise},
    {"fill", make_fill},
    {"layer_norm", make_layer_norm},
    {"rms_norm", make_rms_norm},
    {"rope", make_rope},
    {"softmax", make_softmax},
};

}  // namespace keel::host
