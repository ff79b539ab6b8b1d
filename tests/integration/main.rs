//! Tests of the real binary, through HTTP and the command line.
#![cfg(test)]

mod access;
mod bad_input;
mod citations;
mod commands;
mod crash;
mod dialects;
mod eval;
mod failures;
mod harness;
mod knowledge;
mod ladder;
mod pass_through;
mod pauses;
mod real_models;
mod search_faults;
mod settings;
mod splice;
mod stream_faults;
mod triggers;
mod watching;
