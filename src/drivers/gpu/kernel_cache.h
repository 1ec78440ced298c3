// Compiled kernels on disk, which any number of processes share.
//
// A file holds the whole of its key, a checksum and the binary, and appears by being renamed. So one that is damaged,
// or whose name collides, is only a miss. The cache is an aid: trouble with it is logged, and fails nothing.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace keel::gpu {

// Empty if there is none.
std::filesystem::path kernel_cache_folder();

std::optional<std::string> find_binary(const std::string& key) noexcept;
void store_binary(const std::string& key, const std::string& binary) noexcept;

}  // namespace keel::gpu
