//! The Lua state: plugin lifecycle, services, events, effects and reload.
