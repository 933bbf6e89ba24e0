//! One policy for the paths and processes that a model can reach.
