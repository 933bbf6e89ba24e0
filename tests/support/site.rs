//! A loopback HTTP server that is not a model: it refuses nothing, and sends replies as they are.

use super::{Model, Part, Reply, Request, Wire};

pub struct Plain;

impl Wire for Plain {
    fn check(&self, _: &Request, _: &[Reply]) -> Result<(), String> {
        Ok(())
    }

    fn render(&self, reply: &Reply) -> Vec<Part> {
        reply.parts.clone()
    }
}

pub fn site(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Model {
    Model::serve(Plain, move |request| Some(script(request)))
}
