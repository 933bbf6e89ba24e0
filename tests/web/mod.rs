//! The web app, driven through its routes. tests/interop/web-app drives it through a real browser.

mod chat;
mod client;
mod gate;
mod views;

use client::App;
