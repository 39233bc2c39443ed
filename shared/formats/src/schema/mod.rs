//! What the data says about the schema, and how the schema follows it.

pub(crate) mod advice;
pub(crate) mod arrow;
pub(crate) mod evolve;
pub(crate) mod shape;
pub(crate) mod widen;
