// Saving and loading `.keel` files. docs/files.md gives the format.
#pragma once

#include "ops/graph/graph.h"

namespace keel {

void save_graph(Graph& graph, const char* path);
// `contents` is a whole file, on the host. The graph's constants are views of it.
Ref<Graph> load_graph(Device& host, const Ref<Storage>& contents);

}  // namespace keel
