//! Tests of the real binary, through HTTP and the command line.
#![cfg(test)]

mod access;
mod bad_input;
mod citations;
mod commands;
mod crash;
mod dialects;
mod dify;
mod eval;
mod failover;
mod failures;
mod feedback;
mod harness;
mod inspector;
mod keys;
mod knowledge;
mod ladder;
mod limits;
mod memory;
mod metrics;
mod pass_through;
mod pauses;
mod real_models;
mod refinement;
mod replicas;
mod routing;
mod search_faults;
mod settings;
mod soak;
mod sources;
mod splice;
mod stream_faults;
mod triggers;
mod watching;
