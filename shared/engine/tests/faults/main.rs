//! The real engine and real Delta tables, over a source, a state and a bucket in memory that fail on purpose.

mod mixed;
mod parts;
mod protocol;
mod waking;
mod world;
