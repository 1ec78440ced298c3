/* Frozen by abi/check --record, without its comments. Do not edit. */
#ifndef KEEL_GRAPH_FILE_H
#define KEEL_GRAPH_FILE_H
#include <keel/graph.h>
KEEL_BEGIN_DECLS
#define KEEL_MAX_FILE_HEADER 100000000
KEEL_API keel_status keel_graph_save(keel_graph *graph, const char *path, const keel_attr *options,
                                     size_t option_count) KEEL_NOEXCEPT;
KEEL_API keel_status keel_graph_load(keel_device *device, const char *path, const keel_attr *options,
                                     size_t option_count, keel_graph **out_graph) KEEL_NOEXCEPT;
KEEL_API keel_status keel_graph_load_memory(keel_device *device, const void *data, size_t bytes,
                                            keel_release_fn release, void *user, const keel_attr *options,
                                            size_t option_count, keel_graph **out_graph) KEEL_NOEXCEPT;
KEEL_END_DECLS
#endif
