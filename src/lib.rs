//! An OpenAI-compatible streaming proxy that searches your documents while the model is writing.
//!
//! The interface of ragsplice is its command line and its HTTP API; the README introduces both.
//! This library exposes only the program's entry point.

mod blocking;
mod breaker;
mod budget;
mod cli;
mod client;
mod clock;
mod cluster;
mod config;
#[cfg(feature = "demo")]
mod demo;
mod engine;
mod eval;
mod feedback;
mod filter;
mod fitted;
mod gaps;
mod grounding;
mod http;
mod index;
mod ingest;
mod inspector;
mod links;
mod metrics;
mod models;
mod progress_bar;
mod prompt;
mod query;
mod report;
mod retrieval;
mod server;
mod splice;
mod sync;
mod telemetry;
mod text;
mod turn;
mod upstream;
mod verifier;
mod wire;

pub use cli::run;
