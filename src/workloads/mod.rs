//! What users bring: their lists, Kubernetes YAML, charts, files and archives.

pub(crate) mod archives;
pub(crate) mod chart;
mod chart_resources;
mod chart_source;
pub(crate) mod deployment;
pub(crate) mod files;
mod helm;
pub(crate) mod inputs;
pub(crate) mod list;
mod manifest_folder;
mod object;
mod pairs;
mod pause;
mod pods;
mod search;
mod words;
