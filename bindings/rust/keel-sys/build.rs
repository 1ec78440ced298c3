//! Finds libkeel through pkg-config, unless it is to be loaded at run time.

use std::env;
use std::process::{exit, Command};

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_LOAD").is_some() {
        return;
    }
    for setting in ["PKG_CONFIG", "PKG_CONFIG_PATH", "PKG_CONFIG_LIBDIR", "PKG_CONFIG_SYSROOT_DIR"] {
        println!("cargo:rerun-if-env-changed={setting}");
    }
    let flags = library_flags().unwrap_or_else(|reason| {
        eprintln!("{}", reason.trim_end());
        eprintln!("Set PKG_CONFIG_PATH to the folder that holds keel.pc, or turn on the feature `load`.");
        exit(1)
    });
    // pkg-config puts a backslash before a space in a path.
    for flag in flags.replace("\\ ", "\0").split_whitespace() {
        if let Some(folder) = flag.strip_prefix("-L") {
            println!("cargo:rustc-link-search=native={}", folder.replace('\0', " "));
        }
    }
    println!("cargo:rustc-link-lib=dylib=keel");
}

fn library_flags() -> Result<String, String> {
    let program = env::var("PKG_CONFIG").unwrap_or_else(|_| "pkg-config".into());
    let wanted = concat!("keel >= ", env!("CARGO_PKG_VERSION_MAJOR"), ".", env!("CARGO_PKG_VERSION_MINOR"));
    let output = Command::new(&program).args(["--libs-only-L", "--print-errors", wanted]).output();
    let output = output.map_err(|error| format!("Cannot run {program}: {error}."))?;
    if output.status.success() {
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    } else {
        Err(String::from_utf8_lossy(&output.stderr).into_owned())
    }
}
