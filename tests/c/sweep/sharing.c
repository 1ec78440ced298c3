/* Valid calls of <keel/share.h>. */
#include "sweep.h"

static const char *token_of(keel_share *share) {
  const char *token = NULL;
  assert_ok(keel_share_token(share, &token));
  return token;
}

static keel_tensor *new_shareable(void) {
  keel_tensor *tensor = NULL;
  assert_ok(keel_tensor_create(live.device, KEEL_F32, SHAPE(2), ATTRS(int_attr("shareable", 1)), &tensor));
  return keep_tensor(tensor);
}

SWEEP_TEST(keel_tensor_export) {
  keel_tensor *tensor = new_shareable();
  SWEEP_MAKING(share, keel_tensor_export(tensor, ATTRS(int_attr("read_only", 1)), &made), "");
}

SWEEP_TEST(keel_tensor_import) {
  keel_share *share = NULL;
  assert_ok(keel_tensor_export(new_shareable(), NONE, &share));
  const char *token = token_of(keep_share(share));
  SWEEP_MAKING(tensor, keel_tensor_import(live.device, token, PATIENCE, &made), "");
}

SWEEP_TEST(keel_event_export) {
  SWEEP_MAKING(share, keel_event_export(live.event, ATTRS(ints_attr("pids", INTS(1))), &made), "");
}

SWEEP_TEST(keel_event_import) {
  const char *token = token_of(live.share);
  SWEEP_MAKING(event, keel_event_import(token, PATIENCE, &made), "");
}

SWEEP_TEST(keel_share_token) {
  const char *token = NULL;
  SWEEP(keel_share_token(live.share, &token), "");
}

SWEEP_TEST(keel_share_facts) { SWEEP_MAKING(facts, keel_share_facts(live.share, &made), ""); }

SWEEP_TEST(keel_share_revoke) { SWEEP(keel_share_revoke(live.share), ""); }

SWEEP_REFERENCES(share)
