/* Device memory. A device address lies in pages that nobody may touch; the bytes themselves are kept elsewhere. */
#ifndef MOCKRT_MEMORY_H
#define MOCKRT_MEMORY_H

#include "device.h"

/* Points `tensor` at its real bytes, if all of it lies in one live allocation of the locked device. */
mockrt_status translate(const struct device *device, mockrt_tensor *tensor);

#endif
