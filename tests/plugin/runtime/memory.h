/* Device memory. A device address lies in pages that nobody may touch; the bytes themselves are kept elsewhere. */
#ifndef MOCKRT_MEMORY_H
#define MOCKRT_MEMORY_H

#include "device.h"

/* All bits set is NaN in every float type, so a read of unwritten memory shows. */
#define GARBAGE 0xFF

struct allocation {
  struct allocation *next;
  char *address;
  int64_t bytes;
  char *contents;
  int file; /* -1 unless it is shared. */
  bool imported;
};

/* These take a locked device. */

mockrt_status check_room(struct device *device, int64_t bytes);
/* Gives `contents` an address; or gives NULL. */
struct allocation *add_allocation(struct device *device, char *contents, int64_t bytes);
/* Gives the link that points to it, or the list's last, which is NULL. */
struct allocation **find_allocation(struct device *device, const void *address);
mockrt_status remove_allocation(struct device *device, void *address);
void unmap_shared(const struct allocation *allocation);

/* Points `tensor` at its real bytes, if all of it lies in one live allocation. */
mockrt_status translate(const struct device *device, mockrt_tensor *tensor);

#endif
