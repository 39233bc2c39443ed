//! The formats crate, through its public API.

mod harness;
mod properties;
mod readers;
mod schemas;
mod typed;
