//! A folder of this process's own. `just fuzz` points `TMPDIR` at one that it removes.

use std::path::PathBuf;
use std::sync::LazyLock;

pub static FOLDER: LazyLock<PathBuf> =
    LazyLock::new(|| std::env::temp_dir().join(format!("dsh-fuzz-{}", std::process::id())));

#[allow(dead_code, reason = "not every target writes its input")]
pub fn write(name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
    let path = FOLDER.join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, bytes).unwrap();
    path
}
