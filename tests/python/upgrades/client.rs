//! client.c in Rust, on the raw layer.

use std::ffi::{CStr, CString};
use std::process::exit;
use std::ptr::{null, null_mut};

use keel_sys::*;

fn check(status: keel_status) {
    if status != KEEL_OK {
        eprintln!("{}", unsafe { CStr::from_ptr(keel_last_error()) }.to_string_lossy());
        exit(1);
    }
}

fn main() {
    if let Err(error) = load() {
        eprintln!("{error}");
        exit(1);
    }
    let name = CString::new(std::env::args().nth(1).unwrap()).unwrap();
    let mut numbers = [1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0];
    let (shape, strides) = ([3], [2]);
    let odd = keel_tensor_desc {
        size: std::mem::size_of::<keel_tensor_desc>(),
        dtype: KEEL_F32,
        rank: 1,
        shape: shape.as_ptr(),
        strides: strides.as_ptr(),
        memory: numbers.as_mut_ptr().cast(),
        ..Default::default()
    };
    let attrs = [
        keel_attr { name: c"op".as_ptr(), kind: KEEL_ATTR_TEXT as _, text: c"add".as_ptr(), ..Default::default() },
        keel_attr { name: c"scalar".as_ptr(), kind: KEEL_ATTR_REAL as _, real: 0.5, ..Default::default() },
    ];
    let (mut host, mut device, mut queue) = (null_mut(), null_mut(), null_mut());
    let (mut wrapped, mut x, mut add) = (null_mut(), null_mut(), null_mut());

    unsafe {
        println!("version {}", keel_version());
        check(keel_device_open(c"host".as_ptr(), null(), 0, &mut host));
        check(keel_device_open(name.as_ptr(), null(), 0, &mut device));
        check(keel_tensor_wrap(host, &odd, None, null_mut(), &mut wrapped));
        check(keel_tensor_create(device, KEEL_F32, shape.as_ptr(), 1, null(), 0, &mut x));
        check(keel_op_create(device, c"elementwise".as_ptr(), attrs.as_ptr(), 2, &mut add));
        check(keel_queue_create(device, null(), 0, &mut queue));
        check(keel_tensor_copy(x, wrapped, queue, null_mut()));
        check(keel_op_run(add, &x, 1, &x, 1, queue, null_mut()));
        check(keel_tensor_copy(wrapped, x, queue, null_mut()));
        check(keel_queue_synchronize(queue, KEEL_FOREVER));
        assert_eq!(keel_op_create(device, c"absent".as_ptr(), null(), 0, &mut add), KEEL_NOT_FOUND);
        numbers.iter().for_each(|number| println!("{number:.1}"));
        #[cfg(next)]
        {
            let mut celsius = 0.0;
            check(keel_device_temperature(device, &mut celsius));
            println!("{celsius:.1}");
        }
        check(keel_device_close(device, KEEL_FOREVER));
    }
}
