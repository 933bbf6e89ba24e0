//! The test that `docs/contributing.md` shows.

use crate::support::*;

#[test]
fn a_file_is_read() {
    let project = Project::new([call("read", json!({ "file_path": "a.txt" })), say("It says hi.")]);
    project.write("a.txt", "hi\n");
    assert_eq!(project.headless("What is in a.txt?").answer(), "It says hi.");
    assert_has(&project.model.last().last_result(), "1: hi");
}
