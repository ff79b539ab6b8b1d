//! An OpenAI-compatible streaming proxy that searches your documents while the model is writing.
//!
//! The interface of ragsplice is its command line and its HTTP API; the README introduces both.
//! This library exposes only the program's entry point.

mod cli;
mod client;
mod config;
mod engine;
mod eval;
mod feedback;
mod grounding;
mod health;
mod index;
mod ingest;
mod inspector;
mod meter;
mod metrics;
mod models;
mod prompt;
mod query;
mod retrieval;
mod server;
mod sharing;
mod splice;
mod text;
mod turn;
mod upstream;
mod verifier;
mod wire;

pub use cli::run;
