"""The ABI check. It needs only the standard library, a C compiler, binutils and libabigail's tools."""
