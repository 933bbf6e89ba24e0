//! Hot reload: every test changes files under a turn that is in progress, and then lets that turn complete.

mod leaks;
mod runaways;
mod running;
mod saves;
mod transactions;

use std::path::PathBuf;

use crate::support::*;

/// A plugin whose tool `word` gives the value of a Lua expression.
fn word_plugin(expression: &str) -> String {
    format!(
        "return {{ inject = {{ 'tools' }}, apply = function(ctx, config)
          require('probe').tool(ctx, 'word', function() return {expression} end)
        end }}"
    )
}

/// Writes the drop-in `word`.
fn save_word(project: &Project, expression: &str) -> PathBuf {
    project.plugin("word", word_plugin(expression))
}

fn start_with_word(expression: &str) -> Live {
    Live::start(&[], |project| drop(save_word(project, expression)))
}
