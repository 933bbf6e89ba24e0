//! The turn and step state machine, with its inbox.
