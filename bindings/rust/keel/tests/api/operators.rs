use keel::ops::{self, ElementwiseOp};
use keel::{Attr, DType, Input, Now, Op, Output, Schema, Status, Tensor, TensorType};

use crate::support::*;

#[test]
fn typed_attributes_and_optional_ports_reach_the_operator() {
    let host = host();
    let (x, weight, residual) = (vector(&host, &[1.0, 2.0]), vector(&host, &[2.0, 3.0]), vector(&host, &[2.0, 2.0]));
    let (y, sum) = (vector(&host, &[0.0; 2]), vector(&host, &[0.0; 2]));
    let norm = ops::RmsNorm::new().epsilon(1.0).epsilon(3.5).prepare(&host).unwrap();
    norm.tensors(&x, &weight, &y).residual(&residual).sum(&sum).run(Now).unwrap();
    assert_eq!(floats(&sum), [3.0, 4.0]);
    assert_close(&floats(&y), &[2.0 * 3.0 / 4.0, 3.0 * 4.0 / 4.0]);

    let cast = ops::Elementwise::new(ElementwiseOp::Cast).dtype(DType::I64).prepare(&host).unwrap();
    assert_eq!(cast.apply([&sum]).unwrap()[0].to_vec(), Ok(vec![3i64, 4]));
    let sums = ops::Cumsum::new().reverse(true).prepare(&host).unwrap();
    assert_eq!(floats(&sums.apply([&sum]).unwrap()[0]), [7.0, 4.0]);
}

#[test]
fn variadic_ports_take_more_entries_than_fit_on_the_stack() {
    let host = host();
    let numbers: Vec<f32> = (0..100u8).map(f32::from).collect();
    let (parts, whole): (Vec<_>, _) =
        (numbers.iter().map(|_| vector(&host, &[0.0])).collect(), vector(&host, &numbers));
    ops::Split::new().parts(100).prepare(&host).unwrap().tensors(&whole, &parts).run(Now).unwrap();
    assert_eq!(floats(&parts[77]), [77.0]);

    let mut joined = [0.0f32; 100];
    let entries = numbers.chunks(1).map(|entry| Input::new(entry, &[1]));
    ops::Concat::new().prepare(&host).unwrap().slices(entries, Output::new(&mut joined, &[100])).call().unwrap();
    assert_eq!(joined[..], numbers);
}

#[test]
fn an_operator_by_name_infers_reserves_and_runs() {
    let host = host();
    let weight = Tensor::from_vec(&host, vec![1.0f32, 0.0, 1.0, 1.0, 0.0, 2.0], &[3, 2]).unwrap();
    let layer = Op::new(&host, "linear", &[("weight", (&weight).into())]).unwrap();
    let mut types = [None];
    layer.infer(&[Some(TensorType::new(DType::F32, &[5, 2]))], &mut types).unwrap();
    assert_eq!(types, [Some(TensorType::new(DType::F32, &[5, 3]))]);

    let (x, bias, y) = (vector(&host, &[3.0, 4.0]), vector(&host, &[10.0; 3]), vector(&host, &[0.0; 3]));
    layer.reserve([Some(&x), None, Some(&bias)], [&y], None).unwrap();
    assert_eq!((layer.facts().unwrap().int("plans"), floats(&y)), (Ok(1), vec![0.0; 3]));
    layer.run([Some(&x), None, Some(&bias)], [&y], Now).unwrap();
    assert_eq!(floats(&y), [13.0, 17.0, 18.0]);
    assert_fails(layer.run([&bias], [&y], Now), Status::InvalidArgument, "linear");
    assert_fails(Op::new(&host, "scatter", &[]).unwrap().apply([&x]), Status::InvalidArgument, "use `run`");
}

#[test]
fn slices_may_be_strided_or_in_place() {
    let double = ops::Elementwise::new(ElementwiseOp::Mul).scalar(2.0).prepare(&host()).unwrap();
    let mut stereo = [1.0f32, 10.0, 2.0, 20.0];
    double.slices(Input::same_as_output(0), Output::strided(&mut stereo[1..], &[2], &[2])).call().unwrap();
    assert_eq!(stereo, [1.0, 20.0, 2.0, 40.0]);
    let mut left = [0.0f32; 2];
    double.slices(Input::strided(&stereo, &[2], &[2]), Output::new(&mut left, &[2])).call().unwrap();
    assert_eq!(left, [2.0, 4.0]);
}

#[test]
fn a_shape_cannot_reach_outside_its_slice() {
    let copy = ops::Elementwise::new(ElementwiseOp::Abs).prepare(&host()).unwrap();
    let (x, mut y) = ([1.0f32; 4], [0.0f32; 4]);
    let mut call = |input| copy.call([input], [Output::new(&mut y, &[4])]);
    assert_fails(call(Input::new(&x[..3], &[4])), Status::InvalidArgument, "inputs[0]: expected as many");
    assert_fails(call(Input::new(&x, &[(1 << 62) + 1, 4])), Status::InvalidArgument, "inputs[0]");
    assert_fails(call(Input::strided(&x[..3], &[4], &[1])), Status::InvalidArgument, "do not fit");
    assert_fails(call(Input::strided(&x, &[4], &[usize::MAX])), Status::InvalidArgument, "do not fit");
    assert_fails(call(Input::strided(&x, &[4], &[])), Status::InvalidArgument, "do not fit");
    assert_fails(call(Input::strided(&x[..0], &[], &[])), Status::InvalidArgument, "do not fit");
    assert_fails(call(Input::same_as_output(1)), Status::InvalidArgument, "no output 1");
    let overlapping = copy.call([Input::new(&x, &[4])], [Output::strided(&mut y, &[4], &[0])]);
    assert_fails(overlapping, Status::InvalidArgument, "");
    assert_fails(
        copy.call([Input::new(&x, &[4])], [Output::new(&mut y[1..], &[4])]),
        Status::InvalidArgument,
        "outputs[0]",
    );
    assert_eq!(y, [0.0; 4]);
}

#[test]
fn schemas_describe_ports_and_attributes() {
    let schema = Schema::find(ops::Softmax::NAME).unwrap();
    assert_eq!(schema.inputs[0].dtypes, [DType::F32, DType::F16, DType::Bf16]);
    assert!(!schema.is_collective && Schema::find("all_reduce").unwrap().is_collective);
    assert_eq!((&*schema.outputs[0].may_alias, &*schema.attrs[0].name), ("x", "axis"));
    assert!(matches!(schema.attrs[0].default, Attr::Int(-1)));
    assert_fails(Schema::find("hardmax"), Status::NotFound, "hardmax");
}

#[test]
fn an_operator_from_c_knows_its_device() -> keel::Result<()> {
    let host = host();
    let negate = Op::new(&host, "elementwise", &[("op", "neg".into())])?;
    let adopted = unsafe { Op::from_raw(negate.as_raw())? };
    drop(negate);
    assert_eq!(adopted.device().as_raw(), host.as_raw());
    assert_eq!(adopted.apply([&Tensor::from_vec(&host, vec![2.0f32], &[1])?])?[0].to_vec::<f32>()?, [-2.0]);
    Ok(())
}
