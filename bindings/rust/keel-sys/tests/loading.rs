//! Loading at run time. The other libraries here are stand-ins that the test compiles.
#![cfg(feature = "load")]

use std::path::{Path, PathBuf};
use std::process::Command;

use keel_sys::{keel_version, load, load_from, unload, FUNCTIONS, KEEL_VERSION};

fn stand_in(name: &str, version: u32, functions: &[&str]) -> PathBuf {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let source: String =
        functions.iter().flat_map(|name| ["unsigned ", name, "(void) { return VERSION; }\n"]).collect();
    std::fs::write(path.with_extension("c"), source).unwrap();
    let mut compile = Command::new("cc");
    compile.args(["-shared", &format!("-DVERSION={version}"), "-o"]).arg(&path).arg(path.with_extension("c"));
    assert!(compile.status().unwrap().success());
    path
}

fn refusal(path: impl AsRef<Path>) -> String {
    unsafe { load_from(path) }.unwrap_err().to_string()
}

fn is_mapped() -> bool {
    std::fs::read_to_string("/proc/self/maps").unwrap().contains("libkeel.so")
}

#[test]
fn only_a_library_that_fits_is_loaded() {
    assert!(!is_mapped());
    let missing = refusal("/nowhere/libkeel.so.1");
    assert!(missing.starts_with("cannot load Keel from /nowhere/libkeel.so.1: cannot open"), "{missing}");
    assert!(refusal(stand_in("other.so", 0, &["zlib_version"])).contains("some other library"));
    let all_but_one: Vec<_> = FUNCTIONS.iter().copied().filter(|&name| name != "keel_op_call").collect();
    let old = refusal(stand_in("old.so", 9_002, &all_but_one));
    assert!(old.contains("needs version 1.") && old.ends_with("that is 0.9, which lacks keel_op_call"), "{old}");
    assert!(refusal(stand_in("next.so", 2_000_000, FUNCTIONS)).ends_with("that is 2.0"));

    assert_eq!(unsafe { keel_version() }, KEEL_VERSION);
    assert!(load().is_ok() && is_mapped());
    let later = stand_in("later.so", 1_999_000, FUNCTIONS);
    assert!(refusal(&later).contains("another copy"));
    unsafe {
        unload();
        assert!(!is_mapped());
        load_from(later).unwrap();
        assert_eq!(keel_version(), 1_999_000);
    }
}
