/*
 * UCX's transport layer with nothing on top: no tags, no flow control, and no asking before a write.
 * Arguments: RANK NAME LEAST. A message of LEAST bytes or more is written to the start of the other rank's latest
 * allocation, where the loop wants it. A smaller one goes in frames, and is copied.
 */
#include <stdbool.h>
#include <string.h>
#include <uct/api/uct.h>

#include "engine.h"
#include "meeting.h"

#define FRAME_BYTES ((size_t)256 << 10)
enum { DATA, WRITTEN };

static uct_worker_h worker;
static uct_ep_h endpoint;
static int other;
static size_t least_written;
static uint64_t their_memory, unannounced;

/* Receives end in the order made, which is that of their slots. */
static struct receive {
  char *next;
  size_t left;
} receives[ENGINE_SLOTS];
static int oldest, posted;
/* Only the loop's word on whether to go on can come before its receive. */
static uint64_t early;
static bool has_early;

static ucs_status_t take_data(void *unused, void *data, size_t bytes, unsigned flags) {
  (void)unused, (void)flags;
  if (oldest == posted) {
    if (has_early || bytes != sizeof early) check(UCS_ERR_NO_RESOURCE);
    memcpy(&early, data, bytes);
    has_early = true;
    return UCS_OK;
  }
  memcpy(receives[oldest].next, data, bytes);
  receives[oldest].next += bytes;
  receives[oldest].left -= bytes;
  oldest += receives[oldest].left == 0;
  return UCS_OK;
}

static ucs_status_t take_written(void *unused, void *data, size_t bytes, unsigned flags) {
  (void)unused, (void)flags;
  uint64_t count = 0;
  memcpy(&count, data, bytes);
  oldest += (int)count;
  return UCS_OK;
}

static uct_iface_h open_loopback(void) {
  uct_component_h *components = NULL;
  unsigned count = 0;
  check(uct_query_components(&components, &count));
  uct_md_h domain = NULL;
  for (unsigned i = 0; i < count; ++i) {
    uct_component_attr_t attr = {.field_mask = UCT_COMPONENT_ATTR_FIELD_NAME};
    uct_md_config_t *config = NULL;
    check(uct_component_query(components[i], &attr));
    if (strcmp(attr.name, "tcp") != 0) continue;
    check(uct_md_config_read(components[i], NULL, NULL, &config));
    check(uct_md_open(components[i], "tcp", config, &domain));
  }
  ucs_async_context_t *context = NULL;
  uct_iface_config_t *config = NULL;
  uct_iface_h iface = NULL;
  const uct_iface_params_t params = {.field_mask = UCT_IFACE_PARAM_FIELD_OPEN_MODE | UCT_IFACE_PARAM_FIELD_DEVICE,
                                     .open_mode = UCT_IFACE_OPEN_MODE_DEVICE,
                                     .mode.device = {.tl_name = "tcp", .dev_name = "lo"}};
  check(ucs_async_context_create(UCS_ASYNC_MODE_THREAD_MUTEX, &context));
  check(uct_worker_create(context, UCS_THREAD_MODE_SINGLE, &worker));
  check(uct_md_iface_config_read(domain, "tcp", NULL, NULL, &config));
  check(uct_config_modify(config, "RX_SEG_SIZE", "256k"));
  check(uct_iface_open(domain, worker, &params, config, &iface));
  return iface;
}

int engine_open(char **arguments) {
  const int rank = atoi(arguments[0]);
  other = meet(rank, arguments[1]);
  least_written = strtoull(arguments[2], NULL, 10);
  uct_iface_h iface = open_loopback();
  check(uct_iface_set_am_handler(iface, DATA, take_data, NULL, 0));
  check(uct_iface_set_am_handler(iface, WRITTEN, take_written, NULL, 0));
  uct_iface_progress_enable(iface, UCT_PROGRESS_SEND | UCT_PROGRESS_RECV);
  check(uct_ep_create(&(uct_ep_params_t){.field_mask = UCT_EP_PARAM_FIELD_IFACE, .iface = iface}, &endpoint));
  struct {
    char device[128], endpoint[128];
  } own = {0}, theirs = {0};
  check(uct_iface_get_device_address(iface, (uct_device_addr_t *)own.device));
  check(uct_ep_get_address(endpoint, (uct_ep_addr_t *)own.endpoint));
  exchange(other, &own, sizeof own, &theirs, sizeof theirs);
  check(uct_ep_connect_to_ep(endpoint, (uct_device_addr_t *)theirs.device, (uct_ep_addr_t *)theirs.endpoint));
  return rank;
}

void *engine_allocate(size_t bytes) {
  void *memory = aligned_alloc(4096, bytes);
  exchange(other, (void *)&memory, sizeof memory, &their_memory, sizeof their_memory);
  return memory;
}

static bool is_busy(ucs_status_t status) {
  if (status == UCS_ERR_NO_RESOURCE) {
    uct_worker_progress(worker);
    return true;
  }
  check(status);
  return false;
}

static void send_word(uint8_t id, uint64_t word) {
  while (is_busy(uct_ep_am_short(endpoint, id, word, NULL, 0))) continue;
}

void engine_send(int slot, void *data, size_t bytes) {
  (void)slot;
  oldest = posted = 0;
  if (bytes == sizeof(uint64_t)) {
    send_word(DATA, *(uint64_t *)data);
  } else if (bytes >= least_written) {
    const uct_iov_t piece = {.buffer = data, .length = bytes, .count = 1};
    while (is_busy(uct_ep_put_zcopy(endpoint, &piece, 1, their_memory, 0, NULL))) continue;
    ++unannounced;
  } else {
    for (size_t at = 0; at < bytes; at += FRAME_BYTES) {
      const size_t length = bytes - at < FRAME_BYTES ? bytes - at : FRAME_BYTES;
      const uct_iov_t piece = {.buffer = (char *)data + at, .length = length, .count = 1};
      while (is_busy(uct_ep_am_zcopy(endpoint, DATA, NULL, 0, &piece, 1, 0, NULL))) continue;
    }
  }
}

void engine_receive(int slot, void *data, size_t bytes) {
  if (slot == 0) oldest = 0;
  receives[slot] = (struct receive){data, bytes};
  posted = slot + 1;
  if (has_early) take_data(NULL, &early, sizeof early, 0);
  has_early = false;
}

/* What a send leaves in UCX goes on while the loop waits for its next receive. */
void engine_wait(int slot) {
  if (unannounced > 0) send_word(WRITTEN, unannounced);
  unannounced = 0;
  while (slot < posted && oldest <= slot) uct_worker_progress(worker);
}

void engine_close(void) { close(other); }
