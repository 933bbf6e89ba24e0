//! The launcher's flags, and where it finds the built-ins.

use super::Setup;
use crate::support::*;

#[test]
fn bad_flags_are_refused_with_the_fix() {
    let setup = Setup::new();
    for (args, message) in [
        (&["--dump-config", "--profile"][..], "--profile needs a value"),
        (&["--patch", "--dump-config"], "--patch needs a value"),
        (&["--dump-config", "--profile", "bar"], "unknown profile \"bar\"; did you mean \"bare\"?"),
        (&["--dump-config", "--profile", "../profiles/bare"], "unknown profile"),
        (&["--dump-config", "--preset", "smal"], "unknown preset \"smal\"; did you mean \"small\"?"),
        (&["--dump-config", "--patch", "gone.yml"], "gone.yml: there is no such patch file"),
        (&["--dump-config", "--patch", "."], "is not a regular file"),
        (&["--dump-config", "--dump-default-config"], "give only one of"),
        (&["--dump-default-config", "--patch", "p.yml"], "shows the bundles alone"),
        (&["--dump-config", "a task"], "not \"a task\""),
        (&["--dump-config", "--checkout", "."], "has no lua-plugins/base/bundle.yml"),
    ] {
        setup.dsh(args).fails(&[message]);
    }
}

#[test]
fn the_version_needs_no_valid_configuration() {
    let project = Project::new([]);
    project.patch("[");
    assert_eq!(project.run(&["-V"]).answer(), concat!("dsh ", env!("CARGO_PKG_VERSION")));
}

#[test]
fn a_copy_of_the_binary_uses_its_embedded_files_wherever_it_runs() {
    let setup = Setup::new();
    let copy = setup.root.join("checkout/dsh");
    // A child makes the copy: a descriptor open for writing here could leak into another test's fork.
    Running::spawn(&mut setup.command("cp", &[DSH, copy.to_str().unwrap()])).wait().ok();
    let mut command = setup.command(&copy, &["headless", "--dump-config"]);
    let embedded = Running::spawn(command.current_dir(setup.root.join("checkout"))).wait();
    assert_has(embedded.answer(), "# file: <built-in>/lua-plugins/base/");

    let checkout = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap();
    let checkout = checkout.canonicalize().unwrap().display().to_string();
    let on_disk = setup.run(&["headless", "--dump-config", "--checkout", &checkout]);
    assert_eq!(embedded.answer(), on_disk.answer().replace(&checkout, "<built-in>"));
}

#[test]
fn a_binary_in_a_checkouts_target_folder_uses_that_checkout() {
    let setup = Setup::new();
    let copy = setup.root.join("checkout/target/release/dsh");
    std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
    Running::spawn(&mut setup.command("cp", &[DSH, copy.to_str().unwrap()])).wait().ok();
    let output = Running::spawn(&mut setup.command(&copy, &["--dump-config"])).wait();
    assert_has(output.answer(), "checkout/lua-plugins/base/loop.lua");
}

#[test]
fn a_dump_starts_no_plugin() {
    let project = Project::new([]);
    project.plugin("marker", "io.open('marker', 'w'):close()");
    assert_has(project.run(&["--dump-config"]).answer(), "- id: marker");
    assert!(!project.exists("marker"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_folder_whose_name_is_not_text_is_refused_in_words() {
    use std::os::unix::ffi::OsStrExt;
    let project = Project::new([]);
    let folder = project.path(std::ffi::OsStr::from_bytes(b"caf\xe9"));
    std::fs::create_dir(&folder).unwrap();
    let mut command = project.command(env!("CARGO_BIN_EXE_dsh"), &["headless", "go"]);
    Running::spawn(command.current_dir(folder)).wait().fails(&["is not UTF-8", "rename"]);
}
