//! What a newcomer tries first, and what every command prints.

mod names;
mod sample_releases;
mod screens;
