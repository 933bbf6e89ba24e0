//! Line editing and rendering.
