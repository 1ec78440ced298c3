//! Processes of one user that are scheduled together. A device joins a domain through its option `domain`.
//!
//! These calls work from inside a domain or outside it. An empty name is the setting `KEEL_DOMAIN`, or else "default".

use std::time::Duration;

use crate::attr::with_options;
use crate::{ffi, sys, Facts, Options, Result};

/// Describes a domain's members and their queues: see [`sys::keel_domain_facts`].
pub fn facts(domain: &str) -> Result<Facts> {
    let domain = ffi::text("domain", domain)?;
    Facts::ask(|out| unsafe { sys::keel_domain_facts(domain.as_ptr(), out) })
}

/// Changes a queue of the process `pid`, or with `None` the whole process, and waits until it has done so.
/// [`sys::keel_domain_steer`] lists the options.
pub fn steer(
    domain: &str,
    pid: u32,
    queue_id: Option<i64>,
    options: Options,
    timeout: impl Into<Option<Duration>>,
) -> Result<()> {
    let (domain, queue_id, timeout) = (ffi::text("domain", domain)?, queue_id.unwrap_or(0), ffi::nanoseconds(timeout));
    with_options(options, |options, count| {
        ffi::call(|| unsafe { sys::keel_domain_steer(domain.as_ptr(), pid.into(), queue_id, options, count, timeout) })
    })
}
