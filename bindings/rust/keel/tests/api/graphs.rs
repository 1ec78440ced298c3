use keel::ops::{self, ElementwiseOp};
use keel::{DType, Graph, Now, Result, Status, Target, Tensor, TensorType, Value};

use crate::support::*;

/// Gives `x` times the constant `scale`.
fn scaling() -> Result<Graph> {
    let graph = Graph::new()?;
    let (x, scale) = (graph.input("x", DType::F32, "n 2")?, graph.constant("scale", &vector(&host(), &[2.0, 3.0]))?);
    let [y, ..] = ops::Elementwise::new(ElementwiseOp::Mul).node(x).b(scale).add_to(&graph)?;
    graph.output("y", y)?;
    Ok(graph)
}

fn run(graph: &Graph, x: &[f32]) -> Result<Vec<f32>> {
    let host = host();
    graph.compile(&host, &[])?.apply([&vector(&host, x).reshape(&[-1, 2])?])?[0].to_vec()
}

#[test]
fn nested_graphs_and_views_run() -> Result<()> {
    let graph = Graph::new()?;
    let x = graph.input("x", DType::F32, "2 2")?;
    let scaled = graph.call(&scaling()?, &[("prefix", "inner.".into())], &[x], &[Target::New])?[0];
    let flat = graph.reshape(graph.permute(scaled, &[1, 0])?, "-1")?;
    let halves = ops::Split::new().parts(2).node(flat, [Target::New; 2]).add_to(&graph)?;
    let [y, ..] = ops::Concat::new().node([halves[1], graph.slice(halves[0], 0, ..1)?]).add_to(&graph)?;
    assert_eq!(graph.value_type(y)?, TensorType::new(DType::F32, &[3]));
    graph.output("y", y)?;
    assert_eq!(run(&graph, &[1.0, 2.0, 3.0, 4.0])?, [6.0, 12.0, 2.0]);
    assert_eq!(*graph.find_constant("inner.scale")?.borrow::<f32>()?, [2.0, 3.0]);
    Ok(())
}

#[test]
fn state_is_updated_in_place() -> Result<()> {
    let (host, graph) = (host(), Graph::new()?);
    let (x, total) = (graph.input("x", DType::F32, "n")?, graph.state("total", DType::F32, "n")?);
    ops::Elementwise::new(ElementwiseOp::Add).node(total).b(x).y(Target::Update(total)).add_to(&graph)?;
    assert!(graph.schema()?.outputs[0].is_in_place);
    let (add, x, total) = (graph.compile(&host, &[])?, vector(&host, &[2.0]), Tensor::zeros(&host, DType::F32, &[1])?);
    (0..3).try_for_each(|_| add.run([&x], [&total], Now))?;
    assert_eq!(floats(&total), [6.0]);
    Ok(())
}

#[test]
fn outputs_that_were_not_asked_for_are_none() -> Result<()> {
    let graph = Graph::new()?;
    let x = graph.input("x", DType::F32, "4")?;
    let [_, sum, scale, ..] = ops::RmsNorm::new().node(x, x).residual(x).sum(Target::New).add_to(&graph)?;
    assert!(sum != Value::NONE && scale == Value::NONE);
    Ok(())
}

#[test]
fn a_saved_graph_loads_in_every_way() -> Result<()> {
    let (folder, graph) = (Folder::new(), scaling()?);
    let path = folder.0.join("my model.keel");
    graph.set_metadata(&[("sizes", vec![1i64, 2].into()), ("gains", vec![0.5].into())])?;
    graph.save(&path)?;
    let bytes = std::fs::read(&path).unwrap();
    for loaded in
        [Graph::load(&host(), &path)?, unsafe { Graph::map(&host(), &path) }?, Graph::from_bytes(&host(), bytes)?]
    {
        assert_eq!(run(&loaded, &[1.0, 1.0])?, [2.0, 3.0]);
        assert_eq!((loaded.metadata()?.ints("sizes")?, loaded.metadata()?.reals("gains")?), (vec![1, 2], vec![0.5]));
        assert_eq!(loaded.port_type("y", &[("n", 7.into())])?.sizes()?, [7, 2]);
        assert_fails(loaded.port_type("y", &[])?.sizes(), Status::InvalidArgument, "not known yet");
        assert_eq!(loaded.facts()?.int("nodes")?, 1);
    }

    let constant = Graph::load(&host(), &path)?.find_constant("scale")?;
    std::fs::write(&path, "no model").unwrap();
    assert_eq!(floats(&constant), [2.0, 3.0]);
    assert_fails(Graph::load(&host(), &path), Status::InvalidArgument, "my model.keel");
    assert_fails(Graph::load(&host(), folder.0.join("absent")), Status::IoError, "absent");
    Ok(())
}
