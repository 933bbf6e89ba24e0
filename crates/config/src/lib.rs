//! Composes layered manifests into rows; reads settings and credentials.
