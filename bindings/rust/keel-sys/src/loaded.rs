//! The library as `dlopen` supplies it. No state is on the heap, so a plugin that holds this code unloads cleanly.

use std::ffi::{CStr, CString};
use std::os::raw::{c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Mutex, PoisonError};

use crate::generated::SLOTS;
use crate::{LoadError, FUNCTIONS, KEEL_VERSION_MAJOR, KEEL_VERSION_MINOR};

macro_rules! functions {
    ($($(#[$doc:meta])* fn $name:ident($($parameter:ident: $kind:ty),*) -> $result:ty;)*) => {
        enum Slot { $($name),* }

        /// The name of every function.
        pub const FUNCTIONS: &[&str] = &[$(stringify!($name)),*];

        pub(crate) static SLOTS: [std::sync::atomic::AtomicPtr<c_void>; FUNCTIONS.len()] =
            [$({ let _ = Slot::$name; std::sync::atomic::AtomicPtr::new(std::ptr::null_mut()) }),*];

        $(
            $(#[$doc])*
            #[inline]
            pub unsafe extern "C" fn $name($($parameter: $kind),*) -> $result {
                type Function = unsafe extern "C" fn($($kind),*) -> $result;
                let address = crate::library::address(Slot::$name as usize);
                std::mem::transmute::<*mut c_void, Function>(address)($($parameter),*)
            }
        )*
    };
}

#[link(name = "dl")]
extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    fn dlclose(library: *mut c_void) -> c_int;
    fn dlerror() -> *const c_char;
}
const RTLD_NOW: c_int = 2;

/// Set once every slot is.
static LIBRARY: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
static CHANGING: Mutex<()> = Mutex::new(());

/// Makes sure that the library is loaded: `libkeel.so.1`, from where the system looks for libraries.
///
/// The first call of any function does this too, but can only abort if it fails.
#[inline]
pub fn load() -> Result<(), LoadError> {
    if !LIBRARY.load(Ordering::Acquire).is_null() {
        return Ok(());
    }
    let _changing = CHANGING.lock().unwrap_or_else(PoisonError::into_inner);
    if LIBRARY.load(Ordering::Acquire).is_null() {
        // SAFETY: this is the library that linking would have trusted.
        unsafe { adopt(Path::new("libkeel.so.1")) }?;
    }
    Ok(())
}

/// Loads the library at `path`. It fails if another is loaded already.
///
/// # Safety
/// Opening a library runs its code. If it has Keel's functions, it must be Keel.
pub unsafe fn load_from(path: impl AsRef<Path>) -> Result<(), LoadError> {
    let _changing = CHANGING.lock().unwrap_or_else(PoisonError::into_inner);
    adopt(path.as_ref())
}

/// Closes the library, if one is loaded. A later call loads it again.
///
/// # Safety
/// Every device has been closed and every handle released, and no thread is in a call.
pub unsafe fn unload() {
    let _changing = CHANGING.lock().unwrap_or_else(PoisonError::into_inner);
    let library = LIBRARY.swap(null_mut(), Ordering::AcqRel);
    if !library.is_null() {
        dlclose(library);
    }
}

#[inline]
pub(crate) fn address(slot: usize) -> *mut c_void {
    if let Err(error) = load() {
        eprintln!("{error}");
        std::process::abort();
    }
    SLOTS[slot].load(Ordering::Relaxed)
}

unsafe fn adopt(path: &Path) -> Result<(), LoadError> {
    let failure = |reason: &str| LoadError(format!("cannot load Keel from {}: {reason}", path.display()));
    let name = CString::new(path.as_os_str().as_bytes()).map_err(|_| failure("the path has a NUL"))?;
    let library = dlopen(name.as_ptr(), RTLD_NOW);
    if library.is_null() {
        let reason = CStr::from_ptr(dlerror()).to_string_lossy();
        return Err(failure(reason.trim_start_matches(&format!("{}: ", path.display()))));
    }
    let earlier = LIBRARY.load(Ordering::Acquire);
    if !earlier.is_null() {
        dlclose(library);
        return if earlier == library { Ok(()) } else { Err(failure("another copy is loaded already")) };
    }
    if let Err(reason) = fill_slots(library) {
        dlclose(library);
        return Err(failure(&reason));
    }
    LIBRARY.store(library, Ordering::Release);
    Ok(())
}

unsafe fn fill_slots(library: *mut c_void) -> Result<(), String> {
    let find = |name: &str| dlsym(library, format!("{name}\0").as_ptr().cast());
    let version = find("keel_version");
    if version.is_null() {
        return Err("it is some other library, with no keel_version".into());
    }
    let version = std::mem::transmute::<*mut c_void, extern "C" fn() -> u32>(version)();
    let (major, minor) = (version / 1_000_000, version / 1000 % 1000);

    let mut missing = None;
    for (name, slot) in FUNCTIONS.iter().zip(&SLOTS) {
        let address = find(name);
        slot.store(address, Ordering::Relaxed);
        missing = missing.or_else(|| address.is_null().then_some(name));
    }
    if missing.is_none() && major == KEEL_VERSION_MAJOR && (major, minor) >= (KEEL_VERSION_MAJOR, KEEL_VERSION_MINOR) {
        return Ok(());
    }
    let lacks = missing.map_or(String::new(), |name| format!(", which lacks {name}"));
    let needed = format!("{KEEL_VERSION_MAJOR}.{KEEL_VERSION_MINOR} or a later {KEEL_VERSION_MAJOR}.x");
    Err(format!("this program needs version {needed}, and that is {major}.{minor}{lacks}"))
}
