/**
 * @file The optional table through which a driver shares memory between processes.
 *
 * Keel owns tokens, permissions and the connection between the processes. An import goes: `identify` in the importer,
 * `grant` in the exporter, `open` in the importer. A block is the driver's own record of one piece of shared memory.
 *
 * Keel opens a block once per processor however often it is imported, and not at all where it was allocated. The
 * exception is KEEL_SHARING_PROTECTS, with which it is opened once more for reading alone.
 *
 * Events need nothing from a driver: a command ends when Keel has seen its fence, and Keel tells the other process.
 */
#ifndef KEEL_DRIVER_SHARING_H
#define KEEL_DRIVER_SHARING_H

#include <keel/driver.h>

KEEL_BEGIN_DECLS

/** The name that keel_driver::find_table is asked for. */
#define KEEL_SHARING_TABLE "sharing"

/**
 * Opened memory stays valid when its owner frees it or exits, and an opened block can be granted in its turn. Without
 * this, Keel puts `deallocate` off until every importer has called `close` or died.
 */
#define KEEL_SHARING_OUTLIVES_OWNER 1U
/** The device itself can forbid writes. Without this `access` is always read-write, and only Keel refuses them. */
#define KEEL_SHARING_PROTECTS 2U

#define KEEL_ACCESS_READ_WRITE 0
#define KEEL_ACCESS_READ_ONLY 1

#define KEEL_SHARING_KEY_BYTES 252

/** What an importer needs to open a block. It never grows. */
typedef struct keel_sharing_key {
  int32_t descriptor;                    /**< Passed to the other process; or -1. */
  uint8_t bytes[KEEL_SHARING_KEY_BYTES]; /**< A vendor's name or handle. */
} keel_sharing_key;

/** It grows only at its end. Calls follow the rules of keel_driver. */
typedef struct keel_driver_sharing {
  size_t size;    /**< sizeof(keel_driver_sharing). */
  uint64_t flags; /**< KEEL_SHARING_... */

  /** Like keel_driver::allocate, with whatever alignment and rounding sharing needs. */
  keel_status (*allocate)(void *device, int64_t bytes, void **out_block, void **out_memory);
  /** Withdraws any name that the block was given, and frees it. No unfinished work uses the memory. */
  void (*deallocate)(void *device, void *block);

  /** Optional; the default is 0. Gives the number by which the vendor knows this process, which may not be its pid. */
  keel_status (*identify)(void *device, int64_t *out_importer);
  /**
   * Lets `importer`, whom Keel has admitted, open the block. It is called for each import, on a thread of Keel's, and
   * never twice at once for one block. `*out_key` starts as -1 and zeros. On success, Keel closes its descriptor.
   */
  keel_status (*grant)(void *device, void *block, int64_t importer, int32_t access, keel_sharing_key *out_key);
  /**
   * Maps a block that was allocated with `bytes`, perhaps on another of this driver's devices. `key` and `bytes` come
   * from another process, so check them. The key and its descriptor last until the call returns.
   */
  keel_status (*open)(void *device, const keel_sharing_key *key, int64_t bytes, int32_t access, void **out_block,
                      void **out_memory);
  /** Undoes `open`. No unfinished work uses the memory. */
  void (*close)(void *device, void *block);
} keel_driver_sharing;

KEEL_END_DECLS

#endif
