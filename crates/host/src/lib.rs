//! Lua bindings, one module an ability.
