//! Keys, questions and widgets of the user's own, and the slips that are made in them.

use super::*;

const F2: &str = "\x1bOQ";

#[test]
fn a_key_can_ask_a_question() {
    let project = Project::new([]);
    let body = "ctx.keys.action({ name = 'choose', keys = { 'f2' }, description = 'Choose', run = function()
          print('chose ' .. ctx.ui.pick({ title = 'Which fruit?', options = { 'fig', 'plum' } }))
        end })";
    project.apply("mine", &["keys", "ui"], body);
    let repl = project.repl(&[]);
    repl.press(F2);
    repl.wait_for("Which fruit?");
    repl.press(&format!("{DOWN}\r"));
    repl.wait_for("[mine] chose plum");
}
