use std::future::Future;
use std::pin::Pin;
use std::sync::{mpsc, Arc, Mutex};
use std::task::{Context, Wake, Waker};

use keel::{Event, Link, Listener, Status, Tags};

use crate::support::*;

fn is_pending(future: &mut (impl Future + Unpin), waker: &Waker) -> bool {
    Pin::new(future).poll(&mut Context::from_waker(waker)).is_pending()
}

#[test]
fn only_the_latest_waker_of_each_future_is_woken() {
    let queue = suspended_queue(&host());
    let mut event = queue.record().unwrap();
    let mut clone = event.clone();
    let (old, new, of_clone) = (channel_waker(), channel_waker(), channel_waker());
    assert!(is_pending(&mut event, &old.0) && is_pending(&mut event, &new.0) && is_pending(&mut clone, &of_clone.0));
    queue.resume().unwrap();
    assert_eq!((new.1.recv_timeout(LONG), of_clone.1.recv_timeout(LONG)), (Ok(()), Ok(())));
    assert!(!is_pending(&mut event, &new.0) && old.1.try_recv().is_err());
}

#[test]
fn tasks_on_several_threads_await_commands() {
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let host = host();
                let (queue, x) = (queue(&host), vector(&host, &[0.0]));
                block_on(async {
                    for value in 0..200u8 {
                        x.fill(value.into(), &queue).unwrap().await.unwrap();
                        assert_eq!(*x.try_borrow::<f32>().unwrap(), [f32::from(value)]);
                    }
                });
            });
        }
    });
}

#[test]
fn requests_give_their_outcomes() -> keel::Result<()> {
    let (listener, x) = (Listener::bind("shm:", &[])?, vector(&host(), &[0.0]));
    block_on(async {
        let accepting = listener.accept()?;
        let (near, far) = (Link::connect(listener.address(), &[], LONG)?.await?, accepting.await?);
        near.send(5, [&vector(&host(), &[8.0])], None)?.await?;
        assert_eq!(far.probe(Tags::ANY)?.await?.receive([&x], None)?.await?.tag, 5);
        assert_eq!(floats(&x), [8.0]);
        let receiving = far.receive(0, [&x], None)?;
        near.abort()?;
        assert_fails(receiving.await, Status::PeerLost, "");
        Ok(())
    })
}

#[test]
fn a_probe_that_is_dropped_while_awaited_takes_no_message() {
    let (near, far) = linked_pair();
    let mut probing = near.probe(1).unwrap();
    assert!(is_pending(&mut probing, &channel_waker().0));
    drop(probing);
    assert_eq!(near.facts().unwrap().int("requests"), Ok(0));
    far.send_slice(1, &[3u8], LONG).unwrap();
    assert_eq!(near.receive_slice(1, &mut [0u8], LONG).unwrap().bytes, 1);
}

fn threads_and_descriptors() -> (usize, usize) {
    let count = |folder| std::fs::read_dir(folder).unwrap().count();
    (count("/proc/self/task"), count("/proc/self/fd"))
}

/// As an executor does that runs a task to its end inside `wake`, and then panics.
struct DropsItsFuture(Mutex<Option<(Event, mpsc::Sender<()>)>>);

impl Wake for DropsItsFuture {
    fn wake(self: Arc<Self>) {
        drop(self.0.lock().unwrap().take());
        panic!("in a waker");
    }
}

#[test]
fn nothing_is_left_once_the_queues_and_futures_are_gone() {
    if argument_from_parent().is_none() {
        return run_in_child("futures::nothing_is_left_once_the_queues_and_futures_are_gone", "");
    }
    let before = threads_and_descriptors();
    for is_dropped_by_waker in [false, true, false] {
        let host = host();
        let queue = suspended_queue(&host);
        let (mut event, (sender, dropped)) = (queue.record().unwrap(), mpsc::channel());
        let task = Arc::new(DropsItsFuture(Mutex::new(None)));
        assert!(is_pending(&mut event, &task.clone().into()));
        assert!(threads_and_descriptors().1 > before.1);
        if is_dropped_by_waker {
            *task.0.lock().unwrap() = Some((event, sender));
        } else {
            drop((event, sender));
        }
        drop(queue);
        assert_eq!(dropped.recv_timeout(LONG), Err(mpsc::RecvTimeoutError::Disconnected));
        host.close(LONG).unwrap();
        eventually(|| threads_and_descriptors() == before);
    }
}

/// As an executor does whose tasks, and list of those that are ready, are behind one lock.
struct WantsTheLock {
    tasks: Mutex<()>,
    news: Mutex<mpsc::Sender<&'static str>>,
}

impl Wake for WantsTheLock {
    fn wake(self: Arc<Self>) {
        let news = self.news.lock().unwrap();
        news.send("waking").unwrap();
        drop(self.tasks.lock().unwrap());
        news.send("woken").unwrap();
    }
}

#[test]
fn the_last_queue_can_be_dropped_under_a_lock_that_a_waker_wants() {
    if argument_from_parent().is_none() {
        return run_in_child("futures::the_last_queue_can_be_dropped_under_a_lock_that_a_waker_wants", "");
    }
    let (before, host, (sender, news)) = (threads_and_descriptors(), host(), mpsc::channel());
    let executor = Arc::new(WantsTheLock { tasks: Mutex::new(()), news: Mutex::new(sender) });
    let (queue, tasks) = (suspended_queue(&host), executor.tasks.lock().unwrap());
    let mut event = queue.record().unwrap();
    assert!(is_pending(&mut event, &executor.clone().into()));
    queue.resume().unwrap();
    assert_eq!(news.recv_timeout(LONG), Ok("waking"));
    let dropping = std::thread::spawn(|| drop((event, queue)));
    eventually(|| dropping.is_finished());
    drop(tasks);
    assert_eq!(news.recv_timeout(LONG), Ok("woken"));
    host.close(LONG).unwrap();
    eventually(|| threads_and_descriptors() == before);
}
