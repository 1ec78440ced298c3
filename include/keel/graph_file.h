/**
 * @file Model files. A `.keel` file holds a graph, its constants and its metadata, and is a valid safetensors file.
 *
 * Every later version of Keel opens what this one saves.
 */
#ifndef KEEL_GRAPH_FILE_H
#define KEEL_GRAPH_FILE_H

#include <keel/graph.h>

KEEL_BEGIN_DECLS

/** The most bytes in a file's header, which holds everything but the constants' elements. */
#define KEEL_MAX_FILE_HEADER 100000000

/**
 * Saves the graph as it stands. No options are defined yet.
 *
 * The file is written beside `path`, flushed to disk and then renamed. So whatever happens, `path` has either its old
 * contents or all of the new, and graphs that were loaded from it go on working.
 *
 * @retval KEEL_INVALID_ARGUMENT  A name or text is not UTF-8.
 * @retval KEEL_IO_ERROR          The file could not be written.
 * @since 1.0
 */
KEEL_API keel_status keel_graph_save(keel_graph *graph, const char *path, const keel_attr *options,
                                     size_t option_count) KEEL_NOEXCEPT;

/**
 * Loads a graph, whose constants are host tensors that are mapped from the file. `device` may be any.
 *
 * The file must not be written over or shrink while the graph, or a constant taken from it, lives; renaming another
 * over it is safe. A compiled operator needs nothing of it. No options are defined yet.
 *
 * @retval KEEL_IO_ERROR          The file cannot be read.
 * @retval KEEL_INVALID_ARGUMENT  It is no model file, or is truncated or inconsistent.
 * @retval KEEL_UNSUPPORTED       It has the format of a later version.
 * @retval KEEL_NOT_FOUND         It uses an operator that this process does not have.
 * @since 1.0
 */
KEEL_API keel_status keel_graph_load(keel_device *device, const char *path, const keel_attr *options,
                                     size_t option_count, keel_graph **out_graph) KEEL_NOEXCEPT;

/**
 * Loads a graph from a file's contents, at any alignment, without a copy. They must not change while they are needed.
 *
 * `release(user)` is called when neither the graph nor a constant taken from it needs them any more, and is not called
 * if this call fails. Both may be NULL.
 * @since 1.0
 */
KEEL_API keel_status keel_graph_load_memory(keel_device *device, const void *data, size_t bytes,
                                            keel_release_fn release, void *user, const keel_attr *options,
                                            size_t option_count, keel_graph **out_graph) KEEL_NOEXCEPT;

KEEL_END_DECLS

#endif
