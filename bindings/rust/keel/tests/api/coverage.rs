//! The crate keeps up with the headers. bindings/generate keeps `keel-sys` up with them.

use std::collections::HashSet;
use std::path::Path;

use keel::{sys, DType, Schema, Status};

fn code_in(folder: &Path) -> String {
    let read = |path: &Path| if path.is_dir() { code_in(path) } else { std::fs::read_to_string(path).unwrap() };
    let text: String = std::fs::read_dir(folder).unwrap().map(|entry| read(&entry.unwrap().path())).collect();
    text.lines().map(|line| line.split("//").next().unwrap()).collect::<Vec<_>>().join("\n")
}

fn source() -> String {
    code_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"))
}

#[test]
fn every_function_is_wrapped() {
    let source = source();
    let words: HashSet<_> = source.split(|letter: char| !letter.is_alphanumeric() && letter != '_').collect();
    let missing: Vec<_> = sys::FUNCTIONS.iter().filter(|name| !words.contains(*name)).collect();
    assert!(missing.is_empty(), "the safe crate does not use {missing:?}");
}

#[test]
fn every_operator_has_a_type() {
    let source = source();
    for schema in Schema::list().unwrap().iter().filter(|schema| !schema.name.contains('.')) {
        assert!(source.contains(&format!(" = \"{}\"\n}}", schema.name)), "{} has no type", schema.name);
    }
}

#[test]
fn every_status_has_a_variant_of_its_name() {
    for code in 1..100 {
        let status = Status::from_code(code).unwrap();
        assert_eq!(status.code(), code);
        let expected = if status == Status::Other(code) { "UnknownStatus".into() } else { format!("{status:?}") };
        assert_eq!(status.to_string().replace('_', ""), format!("KEEL{}", expected.to_uppercase()));
    }
}

#[test]
fn every_element_type_has_a_variant_of_its_name_and_size() {
    keel::version().unwrap();
    for code in 1..64 {
        let (known, unknown) = (DType::from_code(code), DType::Other(code));
        assert_eq!((known.to_string(), known.size()), (unknown.to_string(), unknown.size()));
        assert_eq!(known == unknown, unknown.size() == 0);
    }
}
