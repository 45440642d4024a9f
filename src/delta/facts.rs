//! What a delta needs and makes, as `delta` and `inspect` tell it.

use std::path::PathBuf;

use serde::Serialize;

use super::{Delta, Method};
use crate::io::output::OutputFile;
use crate::node::Upgrade;

/// What `delta` wrote.
#[derive(Debug, Serialize)]
pub struct WrittenDelta {
    pub format: u32,
    pub file: PathBuf,
    /// For two kits or two builds.
    pub upgrade: Option<Upgrade>,
    /// Whether it asks less of the far side than it could, because an older tool made the kit OLD.
    pub is_for_older_tool: bool,
    #[serde(flatten)]
    pub facts: DeltaFacts,
}

/// What a delta needs and makes.
#[derive(Debug, Serialize)]
pub struct DeltaFacts {
    /// Of the delta itself, in bytes.
    pub size: u64,
    /// The format of the delta, which the tool at the site must read.
    pub delta_format: u32,
    /// The version of rke2-xtask that made it.
    pub made_by: String,
    /// The compression libraries that the far side must have for the same bytes. None if it compresses nothing.
    pub encoders: Option<String>,
    /// The name of OLD, with its version if it is a build or a kit.
    pub old: String,
    pub new: String,
    /// The files of OLD that it draws on.
    pub needs: Vec<OutputFile>,
    pub makes: Vec<MadeFile>,
}

/// A file of NEW.
#[derive(Debug, Serialize)]
pub struct MadeFile {
    #[serde(flatten)]
    pub file: OutputFile,
    /// `kept`, `patched` or `whole`, which all give these very bytes, or `repacked`, which gives the same images.
    pub method: &'static str,
}

impl DeltaFacts {
    pub(crate) fn of(delta: &Delta) -> Self {
        let index = &delta.index;
        let needs = index.needs.iter().map(|need| OutputFile {
            name: need.path.clone(),
            size: need.size,
            sha256: need.sha256.hex(),
        });
        let makes = index.files.iter().map(|file| MadeFile {
            file: OutputFile { name: file.path.clone(), size: file.size, sha256: file.sha256.hex() },
            method: match file.method {
                Method::Kept => "kept",
                Method::Patched => "patched",
                Method::Whole => "whole",
                Method::Repacked => "repacked",
            },
        });
        Self {
            size: delta.size,
            delta_format: index.format(),
            made_by: index.tool.clone(),
            encoders: index.relies_on_encoders().then(|| index.encoders.clone()),
            old: index.old.to_string(),
            new: index.new.to_string(),
            needs: needs.collect(),
            makes: makes.collect(),
        }
    }
}
