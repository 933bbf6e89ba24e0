//! Lua bindings, one module an ability.

pub mod fs;

/// What the launcher hands to the host.
pub struct Launch {
    pub composer: dsh_config::Composer,
    /// The arguments that are not the launcher's, `--` included.
    pub args: Vec<String>,
}

/// Runs the profile and returns the exit code.
pub fn run(launch: Launch) -> i32 {
    match launch.composer.compose(None) {
        Ok(_) => eprintln!("dsh: the profile {} has no front end", launch.composer.profile()),
        Err(error) => eprintln!("dsh: {error}"),
    }
    1
}
