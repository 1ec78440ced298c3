use std::sync::Arc;

use keel::custom::{Args, Kernel, Plan, Registration, Tile};
use keel::{AttrSpec, DType, Now, Op, Port, Result, Schema, Status, Tensor, TensorType};

use crate::support::*;

const CHUNK: usize = 1000;

/// Gives `x` less its mean, times `gain`, and then the mean too: sums by chunk, their total, and the subtraction.
struct Centre;

impl Kernel for Centre {
    fn shapes(&self, args: &Args, outputs: &mut [Option<TensorType>]) -> Result<()> {
        outputs[0] = Some(TensorType::new(DType::F32, &[args.input_shape(0)?[0] + 1]));
        Ok(())
    }

    fn plan(&self, args: &Args) -> Result<Plan> {
        let chunks = args.input_shape(0)?[0] as usize / CHUNK;
        Ok(Plan::with_phases([chunks, 1, chunks]).scratch(8 * chunks).tile_scratch(8 * CHUNK))
    }

    fn run(&self, tile: &Tile) -> Result<()> {
        let (count, own) = (tile.input_shape(0)?[0] as usize, tile.index * CHUNK..(tile.index + 1) * CHUNK);
        if tile.phase == 0 {
            let wide = tile.own_scratch::<f64>(..)?;
            wide.iter_mut().zip(tile.input::<f32>(0, own)?).for_each(|(wide, &x)| *wide = x.into());
            tile.scratch::<f64>(tile.index..=tile.index)?[0] = wide.iter().sum();
        } else if tile.phase == 1 {
            tile.output(0, count..)?[0] = (tile.written_scratch::<f64>(..)?.iter().sum::<f64>() / count as f64) as f32;
        } else {
            let (mean, gain) = (tile.written_output::<f32>(0, count..)?[0], tile.real("gain")? as f32);
            let x = tile.input::<f32>(0, own.clone())?;
            tile.output::<f32>(0, own)?.iter_mut().zip(x).for_each(|(y, x)| *y = gain * (x - mean));
        }
        Ok(())
    }
}

fn port(name: &str, shape: &str) -> Vec<Port> {
    vec![Port::new(name, shape, &[DType::F32])]
}

#[test]
fn phases_share_scratch_across_threads() -> Result<()> {
    let schema = Schema::new("test.centre", "", port("x", "n"), port("y", "*"), vec![AttrSpec::new("gain", 1.0)]);
    let registration = Registration::new(&schema, Centre)?;
    assert_eq!(Schema::find("test.centre")?.attrs[0].name, "gain");
    assert_fails(Registration::new(&schema, Centre), Status::InvalidState, "test.centre");
    let (host, x) = (host(), (0..20_000u16).map(f32::from).collect::<Vec<_>>());
    let centre = Op::new(&host, "test.centre", &[("gain", 2.0.into())])?;
    drop(registration);
    let expected: Vec<_> = x.iter().map(|x| 2.0 * (x - 9999.5)).chain([9999.5]).collect();
    assert!(floats(&centre.apply([&vector(&host, &x)])?[0]) == expected);
    assert_fails(Schema::find("test.centre"), Status::NotFound, "");
    Ok(())
}

struct OneTile<F>(F);

impl<F: Fn(&Tile) -> Result<()> + Send + Sync + 'static> Kernel for OneTile<F> {
    fn plan(&self, args: &Args) -> Result<Plan> {
        assert!(args.input_shape(0)? != [13], "unlucky");
        Ok(Plan::with_tiles(1).scratch(8))
    }

    fn run(&self, tile: &Tile) -> Result<()> {
        self.0(tile)
    }
}

fn one_tile(body: impl Fn(&Tile) -> Result<()> + Send + Sync + 'static) -> Op {
    let (name, mut outputs) = (format!("test.{}", unique_name().replace('-', "_")), port("y", "n"));
    outputs[0].may_alias = "x".into();
    let attrs = vec![AttrSpec::new("k", 3), AttrSpec::new("mode", "fast"), AttrSpec::new("axes", vec![1i64])];
    let _registration =
        Registration::new(&Schema::new(&name, "", port("x", "n"), outputs, attrs), OneTile(body)).unwrap();
    Op::new(&host(), &name, &[]).unwrap()
}

fn run_on(op: &Op, count: usize) -> Result<Vec<Tensor>> {
    op.apply([&vector(op.device(), &vec![0.0; count])])
}

#[test]
fn a_tile_cannot_reach_what_is_not_its_own() {
    let op = one_tile(|tile| {
        assert_eq!((tile.int("k")?, tile.text("mode")?, tile.ints("axes")?), (3, "fast", &[1][..]));
        assert_fails(tile.reals("k"), Status::NotFound, "'k'");
        assert_fails(tile.input::<f32>(0, ..5), Status::OutOfRange, "0..5");
        assert_fails(tile.input::<f64>(0, ..), Status::InvalidArgument, "f32, not f64");
        assert_fails(tile.input::<f32>(1, ..), Status::InvalidArgument, "absent");
        assert_fails(tile.scratch::<f32>(..3), Status::OutOfRange, "");
        assert_fails(tile.own_scratch::<u8>(..1), Status::OutOfRange, "");
        assert_fails(keel::drivers(), Status::InvalidState, "may not");
        tile.output::<f32>(0, ..1)?;
        tile.output::<f32>(0, 1..2)?;
        assert_fails(tile.output::<f32>(0, ..1), Status::InvalidState, "borrowed");
        assert_fails(tile.written_output::<f32>(0, 1..), Status::InvalidState, "borrowed");
        assert_eq!(tile.input::<f32>(0, ..).is_err(), tile.is_in_place(0, 0));
        tile.output::<f32>(0, 2..)?.fill(f32::from(u8::from(tile.is_in_place(0, 0))));
        Ok(())
    });
    assert_eq!(floats(&run_on(&op, 4).unwrap()[0])[3], 0.0);
    let x = vector(op.device(), &[0.0; 4]);
    op.run([&x], [&x], Now).unwrap();
    assert_eq!(floats(&x)[3], 1.0);
}

#[test]
fn a_panic_fails_only_its_command_and_the_kernel_is_dropped_with_its_last_user() {
    let users = Arc::new(());
    let captured = users.clone();
    let op = one_tile(move |tile| {
        assert!(tile.output::<f32>(0, ..)?.len() != 2, "two {captured:?}");
        Ok(())
    });
    assert_fails(run_on(&op, 13), Status::Internal, "panicked: unlucky");
    assert_fails(run_on(&op, 2), Status::Internal, "panicked: two");
    run_on(&op, 3).unwrap();
    drop(op);
    eventually(|| Arc::strong_count(&users) == 1);
}
