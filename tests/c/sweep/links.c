/* The sweep's cases for links, and for waiting on many events. */
#include "sweep.h"

static char byte;
static keel_piece piece = {.data = &byte, .bytes = 1};
static keel_event *connected, *probed, *made;
static keel_link *other_end;
static const char *address;

/* Only these cases have links, which would slow the others down. */
static void forget_links(void *unused) {
  (void)unused;
  live.link = NULL, live.listener = NULL, live.message = NULL, live.region = NULL, live.watch = NULL;
}

static void make_links(void) {
  defer(forget_links, NULL);
  assert_ok(keel_listener_create("shm:", NONE, &live.listener));
  assert_ok(keel_listener_address(keep_listener(live.listener), &address));
  assert_ok(keel_link_connect(address, NONE, PATIENCE, &connected));
  assert_ok(keel_event_link(keep_event(connected), PATIENCE, &live.link));
  assert_ok(keel_link_register(keep_link(live.link), &piece, &live.region));
  keep_region(live.region);
  assert_ok(keel_listener_accept(live.listener, &made));
  assert_ok(keel_event_link(keep_event(made), PATIENCE, &other_end));
  assert_ok(keel_link_send(keep_link(other_end), 0, NONE, NULL, NULL));
  assert_ok(keel_link_probe(live.link, 0, KEEL_TAG_ANY, &probed));
  assert_ok(keel_event_message(keep_event(probed), PATIENCE, &live.message));
  keep_message(live.message);
  assert_ok(keel_watch_create(&live.watch));
  keep_watch(live.watch);
}

#define SWEEP_LINKS(function, arguments, may_be_null, afterwards) \
  SWEEP_TEST(function) {                                          \
    make_links();                                                 \
    SWEEP(function arguments, may_be_null);                       \
    afterwards;                                                   \
  }

#define SWEEP_COUNTING(kind)                                                                      \
  SWEEP_LINKS(keel_##kind##_retain, (live.kind), "", assert_ok(keel_##kind##_release(live.kind))) \
  SWEEP_TEST(keel_##kind##_release) {                                                             \
    make_links();                                                                                 \
    assert_ok(keel_##kind##_retain(live.kind));                                                   \
    SWEEP(keel_##kind##_release(live.kind), #kind);                                               \
  }
SWEEP_COUNTING(link)
SWEEP_COUNTING(listener)
SWEEP_COUNTING(message)
SWEEP_COUNTING(region)
SWEEP_COUNTING(watch)

static struct {
  keel_facts *facts;
  keel_link *link;
  keel_listener *listener;
  keel_message *message;
  keel_region *region;
  keel_watch *watch;
  uint64_t word;
  int64_t bytes;
  size_t index, count;
  int32_t descriptor;
} out;

#define WINDOW ATTRS(int_attr("window_bytes", 1 << 20))

SWEEP_LINKS(keel_listener_create, ("shm:", WINDOW, &out.listener), "", keep_listener(out.listener))
SWEEP_LINKS(keel_listener_address, (live.listener, &address), "", assert_contains(address, "shm:"))
SWEEP_LINKS(keel_listener_accept, (live.listener, &made), "", keep_event(made))
SWEEP_LINKS(keel_listener_close, (live.listener), "", )
SWEEP_LINKS(keel_link_connect, (address, WINDOW, 0, &made), "", keep_event(made))
SWEEP_LINKS(keel_link_send, (live.link, 0, &piece, 1, live.queue, &made), "queue out_event", keep_event(made))
SWEEP_LINKS(keel_link_receive, (live.link, 0, 0, &piece, 1, NULL, &made), "queue out_event", keep_event(made))
SWEEP_LINKS(keel_link_probe, (live.link, 0, 0, &made), "", keep_event(made))
SWEEP_LINKS(keel_message_receive, (live.message, &piece, 1, NULL, &made), "queue out_event", keep_event(made))
SWEEP_LINKS(keel_link_register, (live.link, &piece, &out.region), "", keep_region(out.region))
SWEEP_LINKS(keel_link_facts, (live.link, &out.facts), "", keep_facts(out.facts))
SWEEP_LINKS(keel_link_close, (live.link, PATIENCE), "", )
SWEEP_LINKS(keel_link_abort, (live.link), "", )
SWEEP_LINKS(keel_event_link, (connected, 0, &out.link), "", keep_link(out.link))
SWEEP_LINKS(keel_event_message, (probed, 0, &out.message), "", keep_message(out.message))
SWEEP_LINKS(keel_event_envelope, (probed, 0, &out.word, &out.bytes), "out_tag out_bytes",
            assert_int_equal(out.bytes, 0))
SWEEP_LINKS(keel_event_wait_some, (&probed, 1, 0, &out.index, &out.count), "", assert_int_equal(out.count, 1))
SWEEP_LINKS(keel_watch_create, (&out.watch), "", keep_watch(out.watch))
SWEEP_LINKS(keel_watch_descriptor, (live.watch, &out.descriptor), "", assert_true(out.descriptor >= 0))
SWEEP_LINKS(keel_watch_add, (live.watch, live.event, 0), "", )
SWEEP_LINKS(keel_watch_take, (live.watch, &out.word, 1, &out.count), "", assert_int_equal(out.count, 0))

SWEEP_TEST(keel_transport_list) { SWEEP_MAKING(facts, keel_transport_list(&made), ""); }
