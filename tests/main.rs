//! End-to-end tests: the real binary, through the real loader, against a strict scripted model.

mod scripted_model;
mod support;
