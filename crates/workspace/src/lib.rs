//! Reads, edits and searches files under the sandbox policy.
