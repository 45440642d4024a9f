//! Reading a Go program for Windows or Linux without running it.

mod agent;
mod build_info;
mod elf;
mod facts;
mod machines;
mod memory;
mod pe;
mod stamps;
mod strings;
#[cfg(test)]
mod tests;

pub(crate) use agent::{Agent, SIZE_LIMIT};
pub(crate) use build_info::{GoProgram, Module};
pub(crate) use elf::ELF_MAGIC;
pub use facts::AgentFacts;
pub(crate) use machines::machines_for;
pub(crate) use pe::check_windows_amd64;
pub(crate) use stamps::Stamp;
pub(crate) use strings::string_variables;
