// Written by bindings/generate from Keel's headers and schemas. Do not edit.
//! The sizes and offsets here are the C compiler's.

use std::mem::{size_of, size_of_val};

fn place<S, F>(whole: &S, field: &F) -> (usize, usize) {
    (field as *const F as usize - whole as *const S as usize, size_of_val(field))
}

#[test]
fn keel_attr() {
    assert_eq!(size_of::<keel_sys::keel_attr>(), 72);
    let whole = keel_sys::keel_attr::default();
    assert_eq!(place(&whole, &whole.name), (0, 8));
    assert_eq!(place(&whole, &whole.kind), (8, 8));
    assert_eq!(place(&whole, &whole.integer), (16, 8));
    assert_eq!(place(&whole, &whole.real), (24, 8));
    assert_eq!(place(&whole, &whole.text), (32, 8));
    assert_eq!(place(&whole, &whole.ints), (40, 8));
    assert_eq!(place(&whole, &whole.reals), (48, 8));
    assert_eq!(place(&whole, &whole.count), (56, 8));
    assert_eq!(place(&whole, &whole.handle), (64, 8));
}

#[test]
fn keel_shape_args() {
    assert_eq!(size_of::<keel_sys::keel_shape_args>(), 56);
    let whole = keel_sys::keel_shape_args::default();
    assert_eq!(place(&whole, &whole.size), (0, 8));
    assert_eq!(place(&whole, &whole.user), (8, 8));
    assert_eq!(place(&whole, &whole.report), (16, 8));
    assert_eq!(place(&whole, &whole.schema), (24, 8));
    assert_eq!(place(&whole, &whole.attrs), (32, 8));
    assert_eq!(place(&whole, &whole.inputs), (40, 8));
    assert_eq!(place(&whole, &whole.outputs), (48, 8));
}

#[test]
fn keel_operand() {
    assert_eq!(size_of::<keel_sys::keel_operand>(), 272);
    let whole = keel_sys::keel_operand::default();
    assert_eq!(place(&whole, &whole.layout), (0, 264));
    assert_eq!(place(&whole, &whole.data), (264, 8));
}

#[test]
fn keel_kernel_args() {
    assert_eq!(size_of::<keel_sys::keel_kernel_args>(), 88);
    let whole = keel_sys::keel_kernel_args::default();
    assert_eq!(place(&whole, &whole.size), (0, 8));
    assert_eq!(place(&whole, &whole.user), (8, 8));
    assert_eq!(place(&whole, &whole.report), (16, 8));
    assert_eq!(place(&whole, &whole.schema), (24, 8));
    assert_eq!(place(&whole, &whole.attrs), (32, 8));
    assert_eq!(place(&whole, &whole.inputs), (40, 8));
    assert_eq!(place(&whole, &whole.outputs), (48, 8));
    assert_eq!(place(&whole, &whole.scratch), (56, 8));
    assert_eq!(place(&whole, &whole.tile_scratch), (64, 8));
    assert_eq!(place(&whole, &whole.scratch_bytes), (72, 8));
    assert_eq!(place(&whole, &whole.tile_scratch_bytes), (80, 8));
}

#[test]
fn keel_tiling() {
    assert_eq!(size_of::<keel_sys::keel_tiling>(), 88);
    let whole = keel_sys::keel_tiling::default();
    assert_eq!(place(&whole, &whole.size), (0, 8));
    assert_eq!(place(&whole, &whole.tiles), (8, 64));
    assert_eq!(place(&whole, &whole.scratch_bytes), (72, 8));
    assert_eq!(place(&whole, &whole.tile_scratch_bytes), (80, 8));
}

#[test]
fn keel_custom_op() {
    assert_eq!(size_of::<keel_sys::keel_custom_op>(), 64);
    let whole = keel_sys::keel_custom_op::default();
    assert_eq!(place(&whole, &whole.size), (0, 8));
    assert_eq!(place(&whole, &whole.flags), (8, 8));
    assert_eq!(place(&whole, &whole.schema), (16, 8));
    assert_eq!(place(&whole, &whole.shape_rule), (24, 8));
    assert_eq!(place(&whole, &whole.plan), (32, 8));
    assert_eq!(place(&whole, &whole.run_tile), (40, 8));
    assert_eq!(place(&whole, &whole.user), (48, 8));
    assert_eq!(place(&whole, &whole.release), (56, 8));
}

#[test]
fn keel_piece() {
    assert_eq!(size_of::<keel_sys::keel_piece>(), 32);
    let whole = keel_sys::keel_piece::default();
    assert_eq!(place(&whole, &whole.tensor), (0, 8));
    assert_eq!(place(&whole, &whole.data), (8, 8));
    assert_eq!(place(&whole, &whole.offset), (16, 8));
    assert_eq!(place(&whole, &whole.bytes), (24, 8));
}

#[test]
fn keel_port() {
    assert_eq!(size_of::<keel_sys::keel_port>(), 56);
    let whole = keel_sys::keel_port::default();
    assert_eq!(place(&whole, &whole.name), (0, 8));
    assert_eq!(place(&whole, &whole.shape), (8, 8));
    assert_eq!(place(&whole, &whole.type_of), (16, 8));
    assert_eq!(place(&whole, &whole.may_alias), (24, 8));
    assert_eq!(place(&whole, &whole.doc), (32, 8));
    assert_eq!(place(&whole, &whole.dtypes), (40, 8));
    assert_eq!(place(&whole, &whole.flags), (48, 8));
}

#[test]
fn keel_attr_spec() {
    assert_eq!(size_of::<keel_sys::keel_attr_spec>(), 112);
    let whole = keel_sys::keel_attr_spec::default();
    assert_eq!(place(&whole, &whole.value), (0, 72));
    assert_eq!(place(&whole, &whole.choices), (72, 8));
    assert_eq!(place(&whole, &whole.doc), (80, 8));
    assert_eq!(place(&whole, &whole.minimum), (88, 8));
    assert_eq!(place(&whole, &whole.maximum), (96, 8));
    assert_eq!(place(&whole, &whole.flags), (104, 8));
}

#[test]
fn keel_schema() {
    assert_eq!(size_of::<keel_sys::keel_schema>(), 88);
    let whole = keel_sys::keel_schema::default();
    assert_eq!(place(&whole, &whole.size), (0, 8));
    assert_eq!(place(&whole, &whole.name), (8, 8));
    assert_eq!(place(&whole, &whole.doc), (16, 8));
    assert_eq!(place(&whole, &whole.since), (24, 8));
    assert_eq!(place(&whole, &whole.inputs), (32, 8));
    assert_eq!(place(&whole, &whole.input_count), (40, 8));
    assert_eq!(place(&whole, &whole.outputs), (48, 8));
    assert_eq!(place(&whole, &whole.output_count), (56, 8));
    assert_eq!(place(&whole, &whole.attrs), (64, 8));
    assert_eq!(place(&whole, &whole.attr_count), (72, 8));
    assert_eq!(place(&whole, &whole.flags), (80, 8));
}

#[test]
fn keel_tensor_type() {
    assert_eq!(size_of::<keel_sys::keel_tensor_type>(), 136);
    let whole = keel_sys::keel_tensor_type::default();
    assert_eq!(place(&whole, &whole.dtype), (0, 4));
    assert_eq!(place(&whole, &whole.rank), (4, 4));
    assert_eq!(place(&whole, &whole.shape), (8, 128));
}

#[test]
fn keel_layout() {
    assert_eq!(size_of::<keel_sys::keel_layout>(), 264);
    let whole = keel_sys::keel_layout::default();
    assert_eq!(place(&whole, &whole.type_), (0, 136));
    assert_eq!(place(&whole, &whole.strides), (136, 128));
}

#[test]
fn keel_tensor_desc() {
    assert_eq!(size_of::<keel_sys::keel_tensor_desc>(), 56);
    let whole = keel_sys::keel_tensor_desc::default();
    assert_eq!(place(&whole, &whole.size), (0, 8));
    assert_eq!(place(&whole, &whole.dtype), (8, 4));
    assert_eq!(place(&whole, &whole.flags), (12, 4));
    assert_eq!(place(&whole, &whole.rank), (16, 8));
    assert_eq!(place(&whole, &whole.shape), (24, 8));
    assert_eq!(place(&whole, &whole.strides), (32, 8));
    assert_eq!(place(&whole, &whole.memory), (40, 8));
    assert_eq!(place(&whole, &whole.offset), (48, 8));
}
