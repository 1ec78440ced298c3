//! The library as the linker supplies it.

use crate::LoadError;

macro_rules! functions {
    ($($(#[$doc:meta])* fn $name:ident($($parameter:ident: $kind:ty),*) -> $result:ty;)*) => {
        extern "C" {
            $($(#[$doc])* pub fn $name($($parameter: $kind),*) -> $result;)*
        }

        /// The name of every function.
        pub const FUNCTIONS: &[&str] = &[$(stringify!($name)),*];
    };
}

/// Makes sure that the library is loaded, which a linked one always is.
#[inline]
pub fn load() -> Result<(), LoadError> {
    Ok(())
}
