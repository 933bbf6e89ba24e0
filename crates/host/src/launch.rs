//! Joins the composer to the runtime, and runs them.

mod read_ahead;

use std::borrow::Cow;
use std::cell::RefCell;
use std::io;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use dsh_config::{Composer, Composition, Stack};
use dsh_runtime::{Failure, Host, Precompiled, json};
use dsh_trust::Trust;
use mlua::{Lua, Table};

use crate::ABILITIES;
use read_ahead::ReadAhead;

/// What the launcher hands to the host.
pub struct Launch {
    pub composer: Composer,
    /// The guard of the composer's files.
    pub trust: Arc<Trust>,
    /// The arguments that are not the launcher's, `--` included.
    pub args: Vec<String>,
    pub precompiled: Precompiled,
}

/// Runs the profile and returns the exit code.
pub fn run(launch: Launch) -> i32 {
    let precompiled = launch.precompiled;
    Launched::new(launch).and_then(|launched| start(launched, precompiled)).unwrap_or_else(|error| {
        eprintln!("dsh: {error}");
        1
    })
}

fn start(launched: Launched, precompiled: Precompiled) -> anyhow::Result<i32> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let tasks = tokio::task::LocalSet::new();
    let code = tasks.block_on(&runtime, dsh_runtime::run(Rc::new(Abilities(Rc::new(launched))), precompiled));
    // Dropping these would wait for blocking work, such as a read of a silent stdin.
    std::mem::forget((tasks, runtime));
    Ok(code?)
}

/// What bindings may know of the launch.
pub(crate) struct Launched {
    /// The one that is running.
    pub composer: Composer,
    /// The one that the user asked for. Bindings find it as app data.
    chosen: Composer,
    pub trust: Arc<Trust>,
    pub args: Vec<String>,
    /// Why the user's configuration is not the one in use.
    pub fault: Option<String>,
    /// The layers behind the running rows. Presets are composed over these, even while an edit has broken one.
    stack: RefCell<Stack>,
    first: RefCell<Option<Composition>>,
    ahead: ReadAhead,
}

impl Launched {
    /// Broken manifests still start the built-ins, since the commands that mend them are plugins.
    fn new(Launch { composer: chosen, trust, args, .. }: Launch) -> anyhow::Result<Self> {
        let (composer, (stack, first), fault) = match compose_profile(&chosen) {
            Ok(composed) => (chosen.clone(), composed, None),
            Err(fault) => {
                let safe = chosen.safe_mode();
                let (stack, first) = compose_profile(&safe).map_err(|_| fault.clone())?;
                (safe, (stack, Composition { warnings: Vec::new(), ..first }), Some(fault.message))
            }
        };
        let ahead = ReadAhead::start(composer.files(), &first);
        Ok(Self {
            composer,
            chosen,
            trust,
            args,
            fault,
            ahead,
            stack: stack.into(),
            first: Some(first).into(),
        })
    }

    fn compose(&self, preset: Option<&str>) -> dsh_config::Result<Composition> {
        if let Some(preset) = preset {
            return self.stack.borrow().changed_by(preset);
        } else if let Some(first) = self.first.take() {
            return Ok(first);
        }
        let (stack, composition) = compose_profile(&self.composer)?;
        self.stack.replace(stack);
        Ok(composition)
    }

    pub fn of(lua: &Lua) -> Rc<Self> {
        lua.app_data_ref::<Rc<Self>>().expect("set before any ability is built").clone()
    }
}

fn compose_profile(composer: &Composer) -> dsh_config::Result<(Stack, Composition)> {
    let stack = composer.stack()?;
    stack.compose(None).map(|composition| (stack, composition))
}

struct Abilities(Rc<Launched>);

impl Host for Abilities {
    fn ability(&self, lua: &Lua, name: &str) -> mlua::Result<Option<Table>> {
        if lua.app_data_ref::<Rc<Launched>>().is_none() {
            lua.set_app_data(self.0.clone());
            lua.set_app_data(self.0.chosen.clone());
        }
        ABILITIES.iter().find(|(known, _)| *known == name).map(|(_, register)| register(lua)).transpose()
    }

    fn compose(&self, lua: &Lua, preset: Option<&str>) -> mlua::Result<Result<mlua::Value, Failure>> {
        match self.0.compose(preset) {
            Ok(composition) => json::to_lua(lua, &composition).map(Ok),
            Err(error) => {
                let watched: Vec<_> = error.watched.iter().map(|path| path.to_string_lossy()).collect();
                Ok(Err(Failure::new("CONFIG", &error).with("watched", watched)))
            }
        }
    }

    fn read(&self, path: &Path) -> io::Result<Cow<'static, [u8]>> {
        self.0.ahead.take(path).map_or_else(|| self.0.composer.files().read(path), Ok)
    }
}
