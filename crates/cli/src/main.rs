//! The `dsh` launcher.

fn main() {}
