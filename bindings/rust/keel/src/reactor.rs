//! The thread that wakes futures.
//!
//! It starts when a future is first found unfinished, and is joined when the last [`Lease`] goes, so that nothing is
//! left once a plugin has dropped its objects. Where it cannot be joined, its code is kept loaded instead. It is a bare POSIX thread: `std::thread` gives the thread that spawns a
//! thread-local destructor, which keeps a plugin from unloading.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::raw::{c_char, c_int, c_short, c_ulong, c_void};
use std::os::unix::io::AsRawFd;
use std::os::unix::net::UnixStream;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::callback::{self, Permit};
use crate::ffi::lock;
use crate::{Error, Event, Result, Status, Watch};

const WAKER_PATIENCE: Duration = Duration::from_millis(100);

static STATE: Mutex<State> = Mutex::new(State { leases: 0, last_key: 0, running: None });

struct State {
    leases: usize,
    last_key: u64,
    running: Option<Running>,
}

/// Keeps the thread, once it has started. Queues and links hold one, so that each `await` does not start another.
#[derive(Clone, Debug)]
pub(crate) struct Lease {
    _counted: Arc<Counted>,
}

#[derive(Debug)]
struct Counted;

impl Lease {
    pub(crate) fn new() -> Self {
        lock(&STATE).leases += 1;
        Self { _counted: Arc::new(Counted) }
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        let mut state = lock(&STATE);
        state.leases -= 1;
        let finished = if state.leases == 0 { state.running.take() } else { None };
        drop(state);
        drop(finished);
    }
}

/// A future's wish to be woken when its event ends.
#[derive(Debug)]
pub(crate) struct Interest {
    reactor: Arc<Reactor>,
    key: u64,
    _lease: Lease,
}

impl Interest {
    pub(crate) fn new(event: &Event, waker: &Waker) -> Result<Self> {
        let lease = Lease::new();
        let (reactor, key) = {
            let mut state = lock(&STATE);
            let running = state.running.take().filter(Running::is_in_this_process).map_or_else(Running::start, Ok)?;
            state.last_key += 1;
            (state.running.insert(running).reactor.clone(), state.last_key)
        };
        let (interest, waker) = (Self { reactor, key, _lease: lease }, waker.clone());
        lock(&interest.reactor.wakers).insert(key, waker);
        interest.reactor.watch.add(event, key)?;
        Ok(interest)
    }

    // A waker's code may use other futures, so none runs under the lock.
    pub(crate) fn renew(&self, waker: &Waker) {
        let mut spare = waker.clone();
        let is_awaited = lock(&self.reactor.wakers).get_mut(&self.key).map(|old| std::mem::swap(old, &mut spare));
        if is_awaited.is_none() {
            spare.wake();
        }
    }
}

impl Drop for Interest {
    fn drop(&mut self) {
        self.reactor.forget(self.key);
    }
}

#[derive(Debug)]
struct Reactor {
    watch: Watch,
    wakers: Mutex<BTreeMap<u64, Waker>>,
    is_waking: AtomicBool,
    /// A byte into the first stops the thread, which polls the second.
    stop: (UnixStream, UnixStream),
}

impl Reactor {
    fn forget(&self, key: u64) -> Option<Waker> {
        lock(&self.wakers).remove(&key)
    }

    unsafe extern "C" fn run(user: *mut c_void) -> *mut c_void {
        let reactor = Arc::from_raw(user.cast::<Self>());
        pthread_setname_np(pthread_self(), "keel-futures\0".as_ptr().cast());
        let mut keys = [0; 64];
        while reactor.await_events() {
            for &key in reactor.watch.take(&mut keys).unwrap_or_default() {
                if let Some(waker) = reactor.forget(key) {
                    reactor.is_waking.store(true, Ordering::Relaxed);
                    callback::shield_quietly(Permit::Everything, || waker.wake());
                    reactor.is_waking.store(false, Ordering::Relaxed);
                }
            }
        }
        null_mut()
    }

    /// Gives false when it is time to stop.
    fn await_events(&self) -> bool {
        let mut polled =
            [self.stop.1.as_raw_fd(), self.watch.as_raw_fd()].map(|fd| PollFd { fd, events: POLLIN, revents: 0 });
        // SAFETY: there are two. After a failure, as by a signal, the caller looks for events and comes back.
        unsafe { poll(polled.as_mut_ptr(), 2, -1) };
        polled[0].revents == 0
    }
}

struct Running {
    reactor: Arc<Reactor>,
    thread: c_ulong,
    process: u32,
}

impl Running {
    fn start() -> Result<Self> {
        let failure = |error| Error::new(Status::OutOfMemory, format!("cannot start the thread for futures: {error}"));
        let stop = UnixStream::pair().map_err(failure)?;
        let reactor =
            Arc::new(Reactor { watch: Watch::new()?, wakers: Mutex::default(), is_waking: false.into(), stop });
        let (user, mut thread) = (Arc::into_raw(reactor.clone()), 0);
        // SAFETY: the thread takes over `user`. Like Keel's own, it inherits a mask that leaves signals to the program.
        unsafe {
            let (mut all, mut before) = ([0; 16], [0; 16]);
            sigfillset(&mut all);
            pthread_sigmask(SIG_SETMASK, &all, &mut before);
            let code = pthread_create(&mut thread, null(), Reactor::run, user as *mut c_void);
            pthread_sigmask(SIG_SETMASK, &before, &mut all);
            if code != 0 {
                drop(Arc::from_raw(user));
                return Err(failure(io::Error::from_raw_os_error(code)));
            }
        }
        Ok(Self { reactor, thread, process: std::process::id() })
    }

    /// Gives up on a thread that stays in a waker, which may want a lock that the caller holds.
    unsafe fn join(&self) -> bool {
        loop {
            let due = (SystemTime::now() + WAKER_PATIENCE).duration_since(UNIX_EPOCH).unwrap_or_default();
            if pthread_timedjoin_np(self.thread, null_mut(), &[due.as_secs() as i64, due.subsec_nanos().into()]) == 0 {
                return true;
            }
            if self.reactor.is_waking.load(Ordering::Relaxed) {
                return false;
            }
        }
    }

    fn is_in_this_process(&self) -> bool {
        self.process == std::process::id()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if !self.is_in_this_process() {
            return;
        }
        let is_stopping = (&self.reactor.stop.0).write_all(&[0]).is_ok();
        // It is the caller if a waker dropped the last lease, and it may be waiting for a lock that Keel holds around a
        // restricted callback.
        // SAFETY: the thread is ours, and is joined or detached only here.
        unsafe {
            let may_wait = is_stopping && self.thread != pthread_self() && callback::permits(Permit::Releasing);
            if !(may_wait && self.join()) {
                keep_code_loaded();
                pthread_detach(self.thread);
            }
        }
    }
}

/// For a thread that outlives the last lease, after which a host may unload the plugin that this crate is in.
fn keep_code_loaded() {
    let mut file_and_more = [null(); 4];
    // SAFETY: a `Dl_info` is four pointers, and the first is the name of a file that is loaded.
    unsafe {
        if dladdr(Reactor::run as *const c_void, &mut file_and_more) != 0 {
            dlopen(file_and_more[0], RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
        }
    }
}

#[repr(C)]
struct PollFd {
    fd: c_int,
    events: c_short,
    revents: c_short,
}
type SignalSet = [c_ulong; 16];
const POLLIN: c_short = 1;
const SIG_SETMASK: c_int = 2;
const RTLD_LAZY: c_int = 1;
const RTLD_NOLOAD: c_int = 4;
const RTLD_NODELETE: c_int = 0x1000;

extern "C" {
    fn poll(descriptors: *mut PollFd, count: c_ulong, timeout_ms: c_int) -> c_int;
    fn sigfillset(set: *mut SignalSet) -> c_int;
    fn pthread_sigmask(how: c_int, set: *const SignalSet, before: *mut SignalSet) -> c_int;
    fn pthread_create(
        thread: *mut c_ulong,
        attributes: *const c_void,
        run: unsafe extern "C" fn(*mut c_void) -> *mut c_void,
        user: *mut c_void,
    ) -> c_int;
    fn pthread_self() -> c_ulong;
    fn pthread_setname_np(thread: c_ulong, name: *const c_char) -> c_int;
    fn pthread_timedjoin_np(thread: c_ulong, result: *mut *mut c_void, due: *const [i64; 2]) -> c_int;
    fn dladdr(address: *const c_void, info: *mut [*const c_char; 4]) -> c_int;
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn pthread_detach(thread: c_ulong) -> c_int;
}
