use std::fmt::Debug;
use std::future::Future;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{mpsc, Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use keel::{Device, Link, Listener, Queue, Result, Status, Tensor};

/// Only a failing test waits so long.
pub const LONG: Duration = Duration::from_secs(30);
pub const BRIEF: Duration = Duration::from_millis(5);

pub fn host() -> Device {
    Device::open("host", &[]).unwrap()
}

/// The test double of an accelerator, from tests/plugin.
pub fn mock(index: usize) -> Device {
    Device::open(&format!("mock:{index}"), &[]).expect("KEEL_PLUGIN_PATH should name build/tests/plugin")
}

pub fn vector(device: &Device, elements: &[f32]) -> Tensor {
    Tensor::from_slice(device, elements, &[elements.len()]).unwrap()
}

pub fn floats(tensor: &Tensor) -> Vec<f32> {
    tensor.to_vec().unwrap()
}

pub fn queue(device: &Device) -> Queue {
    Queue::new(device, &[]).unwrap()
}

pub fn suspended_queue(device: &Device) -> Queue {
    let queue = queue(device);
    queue.suspend(LONG).unwrap();
    queue
}

pub fn linked_pair() -> (Link, Link) {
    let listener = Listener::bind("shm:", &[]).unwrap();
    let (accepting, connecting) = (listener.accept().unwrap(), Link::connect(listener.address(), &[], LONG).unwrap());
    (accepting.wait(LONG).unwrap(), connecting.wait(LONG).unwrap())
}

#[track_caller]
pub fn assert_fails<T: Debug>(result: Result<T>, status: Status, words: &str) {
    let error = result.unwrap_err();
    assert!(
        error.status() == status && error.message().contains(words),
        "expected {status:?} '{words}', got {error:?}"
    );
}

#[track_caller]
pub fn assert_close(actual: &[f32], expected: &[f32]) {
    let are_close = actual.iter().zip(expected).all(|(actual, expected)| (actual - expected).abs() < 1e-5);
    assert!(actual.len() == expected.len() && are_close, "expected {expected:?}, got {actual:?}");
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < LONG, "it never came true");
        std::thread::sleep(Duration::from_millis(1));
    }
}

pub fn unique_name() -> String {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    format!("keel-rust-{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed))
}

pub struct Folder(pub PathBuf);

impl Folder {
    pub fn new() -> Self {
        let path = std::env::temp_dir().join(unique_name());
        std::fs::create_dir(&path).unwrap();
        Self(path)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        std::fs::remove_dir_all(&self.0).unwrap();
    }
}

/// In a test's own child process, what `run_in_child` was given.
pub fn argument_from_parent() -> Option<String> {
    std::env::var("KEEL_TEST_ARGUMENT").ok()
}

/// Runs the current test again, alone in a process.
pub fn run_in_child(test: &str, argument: &str) {
    let folder = Folder::new();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", test]).env("KEEL_TEST_ARGUMENT", argument).env("XDG_RUNTIME_DIR", &folder.0);
    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains("ok. 1 passed"), "{printed}{}", String::from_utf8_lossy(&output.stderr));
}

struct Notifier(Mutex<mpsc::Sender<()>>);

impl Wake for Notifier {
    fn wake(self: Arc<Self>) {
        let _ = self.0.lock().unwrap().send(());
    }
}

pub fn channel_waker() -> (Waker, mpsc::Receiver<()>) {
    let (sender, receiver) = mpsc::channel();
    (Arc::new(Notifier(Mutex::new(sender))).into(), receiver)
}

/// An executor that polls only when it is woken.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    let (mut future, (waker, woken)) = (Box::pin(future), channel_waker());
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(result) => return result,
            Poll::Pending => woken.recv_timeout(LONG).expect("the future was never woken"),
        }
    }
}
