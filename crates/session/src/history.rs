//! The messages that a model sees, and their chained digest.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use sha2::{Digest as _, Sha256};

use crate::{Message, estimate};

pub(crate) type Digest = [u8; 32];

/// A visible message, and the event that logged it.
#[derive(Debug)]
pub struct Entry {
    pub seq: u64,
    /// The latest turn that had begun by then.
    pub turn: u64,
    /// An estimate.
    pub tokens: u64,
    pub message: Message,
}

impl Entry {
    pub(crate) fn new(seq: u64, turn: u64, message: Message) -> Self {
        Self { seq, turn, tokens: estimate(&message.content), message }
    }
}

#[derive(Default)]
pub struct History {
    entries: Vec<Arc<Entry>>,
    /// The digest of each prefix, as far as one has been asked for. A step hashes only what it adds, and
    /// a resume never hashes what compaction has hidden.
    chain: Vec<Digest>,
    call_ids: HashSet<String>,
    tokens: u64,
}

impl History {
    pub fn entries(&self) -> &[Arc<Entry>] {
        &self.entries
    }

    pub(crate) fn tokens(&self) -> u64 {
        self.tokens
    }

    pub fn has_call(&self, id: &str) -> bool {
        self.call_ids.contains(id)
    }

    pub(crate) fn push(&mut self, entry: Entry) {
        if !entry.message.is_empty() {
            self.call_ids.extend(entry.message.calls().map(|(id, _)| id.to_owned()));
            self.tokens += entry.tokens;
            self.entries.push(Arc::new(entry));
        }
    }

    /// The positions that `replacement` would take over, if that leaves every call beside its result.
    pub(crate) fn span(
        &self,
        start: u64,
        end: u64,
        keep: &[u64],
        replacement: &Message,
    ) -> Result<RangeInclusive<usize>, String> {
        let position = |seq| self.entries.iter().position(|entry| entry.seq == seq);
        let (Some(first), Some(last)) = (position(start), position(end)) else {
            return Err(format!("events {start} and {end} are not both visible messages"));
        };
        let answers = |index: usize| self.entries.get(index).and_then(|entry| entry.message.answers());
        let keeps_pairs = match replacement.answers() {
            Some(call) => first == last && answers(first) == Some(call),
            None => first <= last && answers(first).is_none() && answers(last + 1).is_none(),
        };
        if !keeps_pairs {
            return Err(format!("replacing events {start} to {end} would part a tool call from its result"));
        } else if replacement.is_empty() {
            return Err("the replacement is empty".into());
        }
        let can_stay = |seq| {
            position(seq)
                .is_some_and(|at| (first..=last).contains(&at) && self.entries[at].message.is_input())
        };
        if let Some(seq) = keep.iter().find(|&&seq| !can_stay(seq)) {
            return Err(format!("event {seq} cannot be kept: it is not input among the replaced messages"));
        }
        Ok(first..=last)
    }

    pub(crate) fn replace(&mut self, span: RangeInclusive<usize>, keep: &[u64], entry: Entry) {
        self.chain.truncate(*span.start());
        let kept = self.entries[span.clone()].iter().filter(|entry| keep.contains(&entry.seq)).cloned();
        let visible: Vec<_> = kept.chain([Arc::new(entry)]).collect();
        self.tokens += visible.iter().map(|entry| entry.tokens).sum::<u64>();
        for hidden in self.entries.splice(span, visible) {
            self.tokens -= hidden.tokens;
            for (id, _) in hidden.message.calls() {
                self.call_ids.remove(id);
            }
        }
    }

    /// The digest of the first `count` messages.
    pub(crate) fn digest(&mut self, count: usize) -> Digest {
        while self.chain.len() < count {
            let previous = self.chain.last().copied().unwrap_or_default();
            self.chain.push(link(&previous, &self.entries[self.chain.len()].message));
        }
        count.checked_sub(1).map_or_else(Digest::default, |last| self.chain[last])
    }
}

/// Ids and sources are left out: a model never sees them, and a replay invents its own.
pub(crate) fn link(previous: &Digest, message: &Message) -> Digest {
    let json = serde_json::to_vec(&(message.role, &message.content)).expect("messages are plain data");
    Sha256::new().chain_update(previous).chain_update(json).finalize().into()
}
