/* The sweep's cases for peers and adopted streams. */
#include "sweep.h"

SWEEP_TEST(keel_device_can_access_peer) {
  int32_t can = 0;
  SWEEP(keel_device_can_access_peer(live.device, live.device, &can), "");
}

SWEEP_TEST(keel_device_enable_peer) { SWEEP(keel_device_enable_peer(live.device, live.device), ""); }

SWEEP_TEST(keel_queue_adopt) {
  keel_device *npu = open_device("ascend:0", NONE);
  SWEEP_MAKING(queue, keel_queue_adopt(npu, NULL, ATTRS(int_attr("priority", 1)), &made), "stream");
}

SWEEP_TEST(keel_queue_flush) { SWEEP(keel_queue_flush(live.queue, PATIENCE), ""); }
