// A model file's header: JSON that places the tensors, as safetensors has it, and holds the graph and its metadata.
#pragma once

#include <functional>

#include "ops/graph/graph.h"

namespace keel {

struct FileHeader {
  std::string text;
  std::vector<Ref<const Tensor>> tensors;  // In the order in which their elements follow.
};

FileHeader write_header(const GraphRecord& record);

// Makes the tensor whose elements start so many bytes after the header.
using TensorAt = std::function<Ref<const Tensor>(const Type& type, int64_t offset)>;

// `data_bytes` is how much of the file follows the header.
Ref<Graph> read_header(std::string_view text, int64_t data_bytes, const TensorAt& tensor_at);

}  // namespace keel
