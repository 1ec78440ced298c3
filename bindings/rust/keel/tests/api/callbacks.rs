//! Nothing unwinds into C, and every closure is dropped once.

use std::sync::{Arc, Mutex};

use keel::profile::{self, DeviceSubscription};
use keel::{Error, Level, Logger, Status, Tensor};

use crate::support::*;

struct PanicsWhenDropped;

impl Drop for PanicsWhenDropped {
    fn drop(&mut self) {
        panic!("in a destructor");
    }
}

#[test]
fn a_panic_or_an_error_fails_the_command_with_its_message() {
    let queue = queue(&host());
    assert_fails(queue.callback(|| panic!("row {}", 3)).unwrap().wait(LONG), Status::Internal, "panicked: row 3");
    assert_fails(queue.record(), Status::Internal, "panicked: row 3");
    queue.reset().unwrap();
    assert_fails(queue.occupy(|| panic!("occupied")).unwrap().wait(LONG), Status::Internal, "panicked: occupied");
    queue.reset().unwrap();
    let event = queue.callback(|| std::panic::panic_any(PanicsWhenDropped)).unwrap();
    assert_fails(event.wait(LONG), Status::Internal, "panicked");
    queue.reset().unwrap();
    let event = queue.callback(|| Err(Error::new(Status::IoError, "the disk is full"))).unwrap();
    assert_fails(block_on(event), Status::IoError, "the disk is full");
}

#[test]
fn a_callback_that_never_runs_is_dropped() {
    let (host, count) = (host(), Arc::new(()));
    let queue = suspended_queue(&host);
    let captured = (count.clone(), PanicsWhenDropped);
    let event = queue.callback(move || unreachable!("{:p}", &captured)).unwrap();
    queue.cancel().unwrap();
    queue.resume().unwrap();
    assert_fails(event.wait(LONG), Status::Cancelled, "");
    assert_eq!(Arc::strong_count(&count), 1);

    host.close(LONG).unwrap();
    let captured = count.clone();
    assert_fails(queue.callback(move || unreachable!("{captured:?}")), Status::Closed, "");
    assert_eq!(Arc::strong_count(&count), 1);
}

#[test]
fn an_owner_that_panics_when_it_is_dropped_stops_there() {
    let (host, count) = (host(), Arc::new(()));
    let x = vector(&host, &[1.0]);
    let twin = unsafe { Tensor::wrap(&host, x.desc(), (PanicsWhenDropped, count.clone())) }.unwrap();
    assert_eq!(Arc::strong_count(&count), 2);
    drop(twin);
    assert_eq!(Arc::strong_count(&count), 1);
}

#[test]
fn a_logger_may_panic_and_may_not_call_keel() {
    if argument_from_parent().is_none() {
        return run_in_child("callbacks::a_logger_may_panic_and_may_not_call_keel", "");
    }
    let heard = Arc::new(Mutex::new(Vec::new()));
    let sink = heard.clone();
    let logger = Logger::new(Level::Info, move |level, message| {
        sink.lock().unwrap().push((level, message.contains("host"), profile::mark("no").unwrap_err().status()));
        panic!("in a logger");
    });
    let clone = logger.unwrap().clone();
    let _device = host();
    drop(clone);
    assert_eq!(*heard.lock().unwrap(), [(Level::Info, true, Status::InvalidState)]);
    assert_eq!(Arc::strong_count(&heard), 1);
}

#[test]
fn a_logger_that_drops_itself_is_leaked_and_not_freed() {
    if argument_from_parent().is_none() {
        return run_in_child("callbacks::a_logger_that_drops_itself_is_leaked_and_not_freed", "");
    }
    let slot = Arc::new(Mutex::new(None));
    let inner = slot.clone();
    *slot.lock().unwrap() = Some(Logger::new(Level::Info, move |_, _| drop(inner.lock().unwrap().take())).unwrap());
    host().close(LONG).unwrap();
    assert!(slot.lock().unwrap().is_none());
    assert_eq!(Arc::strong_count(&slot), 2);
}

#[test]
fn a_device_subscription_may_only_trace() {
    if argument_from_parent().is_none() {
        return run_in_child("callbacks::a_device_subscription_may_only_trace", "");
    }
    let heard = Arc::new(Mutex::new(Vec::new()));
    let sink = heard.clone();
    let subscription = DeviceSubscription::new(move |name, opened| {
        sink.lock().unwrap().push((name == "host", opened, profile::mark(name).is_ok(), keel::drivers().is_ok()));
        panic!("in a subscription");
    });
    host().close(LONG).unwrap();
    drop(subscription);
    assert_eq!(*heard.lock().unwrap(), [(true, true, true, false), (true, false, true, false)]);
    assert_eq!(Arc::strong_count(&heard), 1);
}
