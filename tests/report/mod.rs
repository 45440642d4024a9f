//! What a newcomer tries first, and what every command prints.

mod sample_releases;
