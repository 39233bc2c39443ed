//! Runs the `landfall` binary on local folders, and reads its tables back without it.

mod adopt;
mod clean_source;
mod commands;
mod contract;
mod evolution;
mod files;
mod formats;
mod harness;
mod ingest;
mod processes;
mod quality;
mod repair;
mod rewrites;
mod shaping;
