use keel::{Bf16, Bool, DType, Element, Now, Status, Tensor, F16};

use crate::support::*;

fn counting(shape: &[usize]) -> Tensor {
    Tensor::from_vec(&host(), (0..shape.iter().product::<usize>() as i32).collect(), shape).unwrap()
}

#[test]
fn every_element_type_has_keels_bits() {
    fn check<T: Element + Default + PartialEq + std::fmt::Debug>(one: T) {
        let tensor = Tensor::zeros(&host(), T::DTYPE, &[2]).unwrap();
        tensor.slice(0, 1..).unwrap().fill(1.0, Now).unwrap();
        assert_eq!(tensor.to_vec(), Ok(vec![T::default(), one]));
    }
    check(1f32);
    check(F16(0x3c00));
    check(Bf16(0x3f80));
    check(1f64);
    check(1i8);
    check(1u8);
    check(1i32);
    check(1i64);
    check(Bool::from(true));
}

#[test]
fn a_vector_is_wrapped_and_borrowed_without_a_copy() {
    let elements = vec![1.0f32, 2.0];
    let address = elements.as_ptr();
    let tensor = Tensor::from_vec(&host(), elements, &[2]).unwrap();
    tensor.borrow_mut::<f32>().unwrap()[1] = 5.0;
    assert_eq!((tensor.borrow::<f32>().unwrap().as_ptr(), floats(&tensor)), (address, vec![1.0, 5.0]));
}

#[test]
fn views_pick_the_right_elements() {
    let x = counting(&[2, 3]);
    let elements = |view: keel::Result<Tensor>| view.unwrap().to_vec::<i32>().unwrap();
    assert_eq!(elements(x.permute(&[1, 0])), [0, 3, 1, 4, 2, 5]);
    assert_eq!(elements(x.slice(1, 1..)), [1, 2, 4, 5]);
    assert_eq!(elements(x.slice(-1, -2..=-1)), [1, 2, 4, 5]);
    assert_eq!(elements(x.slice(1, ..=0)), [0, 3]);
    assert_eq!(elements(x.slice_by(1, -1, i64::MIN, -2)), [2, 0, 5, 3]);
    assert_eq!(elements(x.view(&[2], Some(&[4]), 1)), [1, 5]);
    assert_eq!(x.reshape(&[-1, 2]).unwrap().shape(), [3, 2]);
    assert_eq!((x.strides(), x.len(), x.is_dense()), (&[3, 1][..], 6, true));
    assert_eq!(*x.slice(0, 1..).unwrap().borrow::<i32>().unwrap(), [3, 4, 5]);
    assert_eq!(format!("{x:?}"), "Tensor(i32[2, 3])");
}

#[test]
fn empty_tensors_and_scalars_work() {
    assert_eq!(*counting(&[3, 0]).borrow_mut::<i32>().unwrap(), []);
    assert_eq!(counting(&[3, 0]).to_vec::<i32>(), Ok(vec![]));
    assert_eq!(*counting(&[]).borrow::<i32>().unwrap(), [0]);
}

#[test]
fn what_does_not_fit_is_refused() {
    let x = counting(&[2, 3]);
    assert_fails(x.to_vec::<f32>(), Status::InvalidArgument, "i32, not f32");
    assert_fails(x.borrow::<i64>(), Status::InvalidArgument, "i32, not i64");
    assert_fails(x.read(&mut [0i32; 5]), Status::InvalidArgument, "[2, 3] has, got 5");
    assert_fails(x.write(&[0i32; 7]), Status::InvalidArgument, "got 7");
    assert_fails(x.view(&[7], None, 0), Status::InvalidArgument, "");
    assert_fails(x.view(&[2, 2], Some(&[1]), 0), Status::InvalidArgument, "strides");
    assert_fails(x.permute(&[1, 0]).unwrap().borrow::<i32>(), Status::InvalidArgument, "not dense");
    assert_fails(x.view(&[9], Some(&[0]), 0).unwrap().borrow::<i32>(), Status::InvalidArgument, "not dense");
    assert_fails(Tensor::from_vec(&host(), Vec::<u8>::new(), &[1 << 32, 1 << 32]), Status::InvalidArgument, "got 0");
    assert!(Tensor::zeros(&host(), DType::F32, &[usize::MAX]).is_err());
}

#[test]
fn a_mapped_file_is_read_only_and_may_be_misaligned() {
    let folder = Folder::new();
    let path = folder.0.join("weights");
    std::fs::write(&path, [&[9][..], &1.5f32.to_ne_bytes()].concat()).unwrap();
    let tensor = unsafe { Tensor::map(&host(), &path, 1, DType::F32, &[1]) }.unwrap();
    assert_eq!(floats(&tensor), [1.5]);
    assert_fails(tensor.borrow::<f32>(), Status::InvalidArgument, "not aligned");
    let bytes = unsafe { Tensor::map(&host(), &path, 0, DType::U8, &[1]) }.unwrap();
    assert_eq!(*bytes.borrow::<u8>().unwrap(), [9]);
    assert_fails(bytes.borrow_mut::<u8>(), Status::InvalidArgument, "read-only");
}
