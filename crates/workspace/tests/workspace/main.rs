//! The crate's behaviour on real files, through its public interface.

mod editing;
mod reading;
mod rewinding;
mod searching;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use dsh_sandbox::{Policy, Spec};
use dsh_workspace::Access;

struct Scratch {
    _folder: tempfile::TempDir,
    root: PathBuf,
    access: Access,
}

impl Scratch {
    /// A workspace in which `*.secret` is unreadable.
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join("workspace");
        std::fs::create_dir(&root).unwrap();
        let spec = Spec { workspace: root.clone(), unreadable: vec!["*.secret".into()], ..Spec::default() };
        Self { _folder: folder, root, access: Access::new(Arc::new(Policy::new(spec).unwrap())) }
    }

    fn put(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.root.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, bytes).unwrap();
        path
    }

    fn get(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.root.join(name)).unwrap()
    }

    fn run(&self, program: &str, args: &[&str]) -> String {
        let output = std::process::Command::new(program).args(args).current_dir(&self.root).output().unwrap();
        assert!(output.status.success(), "{program} {args:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }
}

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(order).collect()
}

fn pick<T: Copy>(rng: &mut fastrand::Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// Waits until files written so far are old enough for their stamps to be trusted.
fn settle() {
    std::thread::sleep(std::time::Duration::from_millis(70));
}
