use keel::{domain, ops, DType, Device, Now, Queue, Status, Tensor};

use crate::support::*;

#[test]
fn the_library_is_the_crates_version() {
    let (major, minor, patch) = keel::version().unwrap();
    assert_eq!(format!("{major}.{minor}.{patch}"), keel::version_string().unwrap());
    let of_headers = format!("{}.{}.", keel::sys::KEEL_VERSION_MAJOR, keel::sys::KEEL_VERSION_MINOR);
    assert!(env!("CARGO_PKG_VERSION").starts_with(&of_headers));
}

#[test]
fn options_come_back_as_facts() {
    let device = Device::open("host", &[("threads", 1.into()), ("share", 2.5.into())]).unwrap();
    device.configure(&[("priority", 7.into())]).unwrap();
    let facts = device.facts().unwrap();
    assert_eq!((facts.int("threads"), facts.int("priority"), facts.real("share")), (Ok(1), Ok(7), Ok(2.5)));
    assert_fails(facts.text("threads"), Status::InvalidArgument, "'threads': expected text");
    assert_fails(facts.get("colour"), Status::NotFound, "colour");
    assert!(format!("{facts:?}").contains(r#""driver": Text("host")"#));
    assert_eq!(device.profiler_features().unwrap().int("vendor_marks"), Ok(0));
}

#[test]
fn bad_arguments_are_named() {
    assert_fails(Device::open("abacus", &[]), Status::NotFound, "abacus");
    assert_fails(Device::open("host", &[("thread", 1.into())]), Status::InvalidArgument, "thread");
    assert_fails(Device::open("ho\0st", &[]), Status::InvalidArgument, "name: expected text with no NUL");
}

#[test]
fn a_closed_device_refuses_work_and_keeps_its_memory() {
    let device = host();
    let x = vector(&device, &[1.0]);
    device.clone().close(LONG).unwrap();
    assert_fails(x.fill(2.0, Now), Status::Closed, "");
    assert_eq!(*x.borrow::<f32>().unwrap(), [1.0]);
}

#[test]
fn handles_pass_to_and_from_c() {
    let device = host();
    let x = vector(&device, &[4.0]);
    let (same_device, same_x) = unsafe { (Device::from_raw(device.as_raw()), Tensor::from_raw(x.as_raw())) };
    drop((device, x));
    assert!(same_device.unwrap().is_host());
    assert_eq!(floats(&same_x.unwrap()), [4.0]);
}

#[test]
fn the_double_of_an_accelerator_takes_tensors_and_no_slices() {
    let device = mock(0);
    let x = Tensor::from_vec(&device, vec![1.0f32, 2.0], &[2]).unwrap();
    assert_eq!(floats(&x), [1.0, 2.0]);
    assert!(!x.device().unwrap().is_host());
    assert_fails(x.borrow::<f32>(), Status::InvalidArgument, "not on the host");

    let fill = ops::Fill::new().shape(&[1]).dtype(DType::F32).prepare(&device).unwrap();
    assert_fails(fill.slices(keel::Output::new(&mut [0.0f32], &[1])).call(), Status::Unsupported, "host");
    assert_eq!(keel::drivers().unwrap().facts("drivers").unwrap().facts("host").unwrap().int("available"), Ok(1));
    assert_eq!(host().can_access_peer(&device), Ok(false));
    assert_fails(host().enable_peer(&device), Status::Unsupported, "");
    assert_fails(unsafe { Queue::adopt(&host(), std::ptr::null_mut(), &[]) }, Status::Unsupported, "streams");
}

#[test]
fn a_domain_shows_and_steers_its_queues() {
    let name = match argument_from_parent() {
        None => return run_in_child("devices::a_domain_shows_and_steers_its_queues", &unique_name()),
        Some(name) => name,
    };
    let device = Device::open("host", &[("domain", name.as_str().into())]).unwrap();
    let queue = queue(&device);
    domain::steer(&name, std::process::id(), Some(queue.id()), &[("priority", 9.into())], LONG).unwrap();
    assert_eq!(queue.facts().unwrap().int("priority"), Ok(9));
    assert_eq!(domain::facts(&name).unwrap().facts("members").unwrap().entries().unwrap().len(), 1);
    device.close(LONG).unwrap();
}
