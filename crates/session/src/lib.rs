//! The session log: events, the file, history projection, repair and fork.
