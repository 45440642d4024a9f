//! Drives the real binary against real git, Go, registries, containerd and Wine.
//!
//! Tests that need more than Rust, git and Go are `#[ignore]`d with the reason; `scripts/test` runs them too.

mod build;
mod checkout;
mod checks;
mod docs;
mod linux;
mod node;
mod registries;
mod release;
mod report;
mod support;
mod tidy;
mod upgrade;
mod workloads;
