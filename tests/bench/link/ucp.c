/* UCX's tagged messages. Arguments: RANK NAME. Its settings come from the environment. */
#include <ucp/api/ucp.h>

#include "engine.h"
#include "meeting.h"

static ucp_worker_h worker;
static ucp_ep_h endpoint;
static ucs_status_ptr_t requests[ENGINE_SLOTS];
static const ucp_request_param_t plain;
static int other;

int engine_open(char **arguments) {
  const int rank = atoi(arguments[0]);
  other = meet(rank, arguments[1]);
  ucp_context_h context = NULL;
  check(ucp_init(&(ucp_params_t){.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG}, NULL, &context));
  check(ucp_worker_create(context, &(ucp_worker_params_t){0}, &worker));
  ucp_address_t *own = NULL;
  size_t bytes = 0;
  char theirs[4096];
  check(ucp_worker_get_address(worker, &own, &bytes));
  exchange(other, own, bytes, theirs, sizeof theirs);
  const ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = (ucp_address_t *)theirs};
  check(ucp_ep_create(worker, &params, &endpoint));
  return rank;
}

void *engine_allocate(size_t bytes) { return aligned_alloc(4096, bytes); }

void engine_send(int slot, void *data, size_t bytes) {
  requests[slot] = ucp_tag_send_nbx(endpoint, data, bytes, 0, &plain);
}

void engine_receive(int slot, void *data, size_t bytes) {
  requests[slot] = ucp_tag_recv_nbx(worker, data, bytes, 0, UINT64_MAX, &plain);
}

void engine_wait(int slot) {
  ucs_status_t status = UCS_PTR_RAW_STATUS(requests[slot]);
  if (UCS_PTR_IS_PTR(requests[slot])) {
    while ((status = ucp_request_check_status(requests[slot])) == UCS_INPROGRESS) ucp_worker_progress(worker);
    ucp_request_free(requests[slot]);
  }
  check(status);
}

/* Nothing is in flight, and the system takes back the rest. */
void engine_close(void) { close(other); }
