use std::os::unix::io::AsRawFd;
use std::sync::mpsc;
use std::time::Duration;

use keel::{Event, Queue, Status, Turn, Watch};

use crate::support::*;

#[test]
fn a_suspended_queue_holds_its_commands_until_it_resumes() {
    let host = host();
    let (queue, x) = (suspended_queue(&host), vector(&host, &[0.0]));
    queue.configure(&[("priority", (-3).into())]).unwrap();
    let filled = x.fill(1.0, &queue).unwrap();
    assert_fails(filled.wait(BRIEF), Status::Timeout, "");
    assert_fails(host.synchronize(Duration::ZERO), Status::Timeout, "");
    assert_eq!((filled.has_ended(), queue.should_yield()), (Ok(false), Ok(true)));
    assert_fails(queue.give_way(BRIEF), Status::Timeout, "");
    assert_eq!(queue.facts().unwrap().int("priority"), Ok(-3));
    assert_eq!(filled.facts().unwrap().int("ended"), Ok(0));
    queue.resume().unwrap();
    queue.flush(LONG).unwrap();
    filled.wait(Duration::MAX).unwrap();
    assert!(filled.facts().unwrap().int("end_time_ns").unwrap() > 0);
    assert_eq!(floats(&x), [1.0]);
}

#[test]
fn waiting_for_some_gives_those_that_ended() {
    let host = host();
    let (held, free) = (suspended_queue(&host), queue(&host));
    let events = [held.record().unwrap(), free.record().unwrap()];
    assert_eq!(Event::wait_some(&events, LONG), Ok(vec![1]));

    let watch = Watch::new().unwrap();
    events.iter().zip([10, 11]).for_each(|(event, key)| watch.add(event, key).unwrap());
    assert!(std::fs::read_link(format!("/proc/self/fd/{}", watch.as_raw_fd()))
        .unwrap()
        .ends_with("anon_inode:[eventfd]"));
    assert_eq!(watch.take(&mut [0; 4]), Ok(&[11][..]));

    free.wait_event(&events[0]).unwrap();
    events[0].cancel().unwrap();
    held.resume().unwrap();
    assert_fails(free.synchronize(LONG), Status::Cancelled, "");
    free.reset().unwrap();
    free.record().unwrap().wait(LONG).unwrap();
}

#[test]
fn a_full_queue_can_refuse_and_then_holds_no_tensor() {
    let host = host();
    let queue = Queue::new(&host, &[("depth", 1.into()), ("submit_timeout_ns", Duration::ZERO.into())]).unwrap();
    queue.suspend(LONG).unwrap();
    queue.record().unwrap();
    let x = vector(&host, &[0.0]);
    assert_fails(x.fill(1.0, &queue), Status::WouldBlock, "");
    x.try_borrow_mut::<f32>().unwrap();
}

#[test]
fn an_occupation_has_the_device() {
    // No other test uses this processor, so nothing can want it back.
    let device = keel::Device::open("foreign:abacus:0", &[]).unwrap();
    let (queue, (sender, turns)) = (queue(&device), mpsc::channel());
    let same = queue.clone();
    queue.occupy(move || same.turn().map(|turn| sender.send(turn).unwrap())).unwrap().wait(LONG).unwrap();
    assert_ne!(turns.recv().unwrap(), Turn::None);
    assert_eq!(queue.turn(), Ok(Turn::None));
}

#[test]
fn an_interrupt_ends_a_wait_for_room() {
    let host = host();
    let queue = Queue::new(&host, &[("depth", 1.into())]).unwrap();
    queue.suspend(LONG).unwrap();
    queue.record().unwrap();
    for should_stop in [|| true, || panic!("in an interrupt")] {
        host.set_interrupt(should_stop).unwrap();
        assert_fails(queue.record(), Status::Cancelled, "");
    }
    let pressed = std::sync::Arc::new(true);
    let captured = pressed.clone();
    host.set_interrupt(move || *captured).unwrap();
    assert_fails(queue.record(), Status::Cancelled, "");
    host.clear_interrupt().unwrap();
    assert_eq!(std::sync::Arc::strong_count(&pressed), 1);
}
