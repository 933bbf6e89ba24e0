//! The stdio transport, over a process that the sandbox crate started: one JSON message a line.

use std::io;
use std::rc::Rc;
use std::sync::Arc;

use dsh_sandbox::{Process, Stream};
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::error::read_message;
use crate::handler::Shared;
use crate::{Error, MAX_MESSAGE_BYTES};

const STRAY_LINES: usize = 10;
const STRAY_BYTES: usize = 300;

/// The SDK wants a transport that can cross threads, which a process cannot, so two tasks stand between.
pub(crate) struct Pipes {
    outgoing: mpsc::Sender<ClientJsonRpcMessage>,
    incoming: mpsc::Receiver<ServerJsonRpcMessage>,
}

impl Pipes {
    pub fn new(process: Rc<Process>, shared: Arc<Shared>, tasks: &mut JoinSet<()>) -> Self {
        let ((outgoing, to_write), (received, incoming)) = (mpsc::channel(16), mpsc::channel(1));
        tasks.spawn_local(write(process.clone(), to_write));
        tasks.spawn_local(read(process, received, shared));
        Self { outgoing, incoming }
    }
}

impl Transport<RoleClient> for Pipes {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let outgoing = self.outgoing.clone();
        async move { outgoing.send(message).await.map_err(|_| io::ErrorKind::BrokenPipe.into()) }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        self.incoming.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

async fn write(process: Rc<Process>, mut messages: mpsc::Receiver<ClientJsonRpcMessage>) {
    while let Some(mut line) = messages.recv().await.and_then(|message| serde_json::to_vec(&message).ok()) {
        line.push(b'\n');
        if process.write(&line).await.is_err() {
            return;
        }
    }
}

async fn read(process: Rc<Process>, messages: mpsc::Sender<ServerJsonRpcMessage>, shared: Arc<Shared>) {
    let mut line = Vec::new();
    while let Some(chunk) = next_chunk(&process).await {
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            line.extend_from_slice(piece);
            if line.len() > MAX_MESSAGE_BYTES {
                let _ = shared.fault.set(Error::too_large());
                return;
            }
            let message = piece.ends_with(b"\n").then(|| parse(&std::mem::take(&mut line), &shared));
            if let Some(Some(message)) = message
                && messages.send(message).await.is_err()
            {
                return;
            }
        }
        // A server that floods must not starve the rest of the program.
        tokio::task::yield_now().await;
    }
}

/// Ends with the process, even if a child of its own still holds the pipe.
async fn next_chunk(process: &Process) -> Option<Vec<u8>> {
    tokio::select! {
        biased;
        chunk = process.read(Stream::Stdout) => chunk.ok().flatten(),
        _ = async {
            process.exited().await;
            // The reactor may hear of the exit before it hears of the last output.
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        } => None,
    }
}

fn parse(line: &[u8], shared: &Shared) -> Option<ServerJsonRpcMessage> {
    let line = String::from_utf8_lossy(line);
    let line = line.trim_start_matches('\u{feff}').trim();
    let message = read_message(line);
    if message.is_none() && !line.is_empty() {
        shared.stray.send_modify(|lines| {
            lines.push_back(line[..line.floor_char_boundary(STRAY_BYTES)].into());
            lines.drain(..lines.len().saturating_sub(STRAY_LINES));
        });
    }
    message
}
