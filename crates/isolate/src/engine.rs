//! The isolate's thread: sets up QuickJS, starts the program, and feeds it answers until it ends.

use std::sync::Arc;
use std::sync::mpsc::Receiver;

use rquickjs::context::EvalOptions;
use rquickjs::{Context, Ctx, Function, Object, Persistent, Runtime, Value};
use tokio::sync::mpsc::UnboundedSender;

use crate::budget::Budget;
use crate::heap::Heap;
use crate::typescript::{self, Script};
use crate::{Answer, Event, Program};

/// Deeper recursion raises a `RangeError`.
pub const STACK_BYTES: usize = 8 << 20;

type Answers = Receiver<Option<(usize, Answer)>>;

#[derive(Clone)]
struct Outbox {
    budget: Arc<Budget>,
    events: UnboundedSender<Event>,
}

impl Outbox {
    fn send(&self, event: Event) {
        if self.budget.admits(&event) {
            let _ = self.events.send(event);
        }
    }
}

pub fn run(program: &Program, budget: &Arc<Budget>, events: &UnboundedSender<Event>, answers: &Answers) {
    let outbox = Outbox { budget: budget.clone(), events: events.clone() };
    match typescript::compile(&program.source) {
        Ok(script) => execute(program, &script, &outbox, answers).unwrap_or_else(|error| {
            outbox.send(Event::Fail { code: "CODE_ERROR", text: error.to_string(), line: None });
        }),
        Err(refusal) => outbox.send(refusal),
    }
    budget.stop_clock();
}

fn execute(program: &Program, script: &Script, outbox: &Outbox, answers: &Answers) -> rquickjs::Result<()> {
    let budget = outbox.budget.clone();
    let runtime = Runtime::new_with_alloc(Heap::new(budget.clone()))?;
    runtime.set_max_stack_size(STACK_BYTES);
    let context = Context::full(&runtime)?;
    let (world, track) = context.with(|ctx| -> rquickjs::Result<_> {
        let world = make_world(&ctx, &program.tools, outbox)?;
        let track = Persistent::save(&ctx, world.get::<_, Function>("track")?);
        Ok((Persistent::save(&ctx, world), track))
    })?;
    runtime.set_interrupt_handler(Some(Box::new(move || budget.broken().is_some())));
    runtime.set_host_promise_rejection_tracker(Some(Box::new(move |ctx, promise, reason, handled| {
        // This fails only in a program that has been stopped.
        let _ = track.clone().restore(&ctx).and_then(|track| track.call::<_, ()>((promise, reason, handled)));
    })));
    let ended = context.with(|ctx| drive(&ctx, &world.restore(&ctx)?, script, outbox, answers));
    // It holds a value, which must go before the runtime does.
    runtime.set_host_promise_rejection_tracker(None);
    ended
}

/// Runs `world.js`, and returns the functions with which it lets the host steer the program.
fn make_world<'js>(ctx: &Ctx<'js>, tools: &[String], outbox: &Outbox) -> rquickjs::Result<Object<'js>> {
    let (calls, prints) = (outbox.clone(), outbox.clone());
    let call =
        move |id: usize, name: String, arguments: String| calls.send(Event::Call { id, name, arguments });
    let print = move |text: String| prints.send(Event::Print { text });
    let make: Function = ctx.eval(include_str!("world.js"))?;
    make.call((tools.to_vec(), Function::new(ctx.clone(), call)?, Function::new(ctx.clone(), print)?))
}

fn drive<'js>(
    ctx: &Ctx<'js>,
    world: &Object<'js>,
    script: &Script,
    outbox: &Outbox,
    answers: &Answers,
) -> rquickjs::Result<()> {
    let steer = |name| world.get::<_, Function>(name);
    let mut options = EvalOptions::default();
    options.filename = Some(typescript::FILE.into());
    match ctx.eval_with_options::<Value, _>(script.code.as_str(), options) {
        Ok(main) => steer("start")?.call::<_, ()>((main,))?,
        Err(rquickjs::Error::Exception) => steer("fail")?.call((ctx.catch(),))?,
        Err(error) => return Err(error),
    }
    loop {
        if let Err(error) = ctx.drain_jobs() {
            steer("fail")?.call::<_, ()>((error.into_value(ctx)?,))?;
        }
        if let Some(ending) = steer("ending")?.call::<_, Option<Object>>(())? {
            outbox.send(match ending.get::<_, Option<String>>("error")? {
                Some(text) => {
                    let line = script.line_in(&ending.get::<_, String>("stack")?);
                    Event::Fail { code: "CODE_ERROR", text, line }
                }
                None => Event::Return { text: ending.get("text")? },
            });
            return Ok(());
        }
        outbox.budget.stop_clock();
        let answer = outbox.budget.broken().is_none().then(|| answers.recv());
        let Some(Ok(Some((id, answer)))) = answer else { return Ok(()) };
        outbox.budget.start_clock();
        match answer {
            Answer::Json(json) => steer("resolve")?.call::<_, ()>((id, json))?,
            Answer::Error { code, message } => steer("reject")?.call((id, code, message))?,
        }
    }
}
