//! What a kit carries besides images: the site's charts and files, and this tool.

use std::collections::BTreeMap;

use super::workloads::Workloads;
use super::writer::KitWriter;
use super::{KitOptions, TOOL};
use crate::Result;
use crate::base::digest::Digest;
use crate::folder::details::{ChartOrigin, KIT_CHARTS, KIT_FILES, KitDetails};
use crate::folder::records::LeftOut;
use crate::io::exe::machines_for;
use crate::io::session::Session;
use crate::workloads::files::{self, CarriedFile, SiteFile};
use crate::workloads::inputs::Inputs;

const EXCLUDED: &str = "--exclude names it";

pub(super) struct Extras {
    /// By their paths in the kit.
    files: BTreeMap<String, CarriedFile>,
    /// All but the images' origins, which show only as the archives are written.
    pub details: KitDetails,
    pub excluded: Vec<LeftOut>,
}

impl Extras {
    pub fn gather(
        session: &Session,
        options: &KitOptions,
        inputs: &Inputs,
        workloads: &Workloads,
        url: Option<String>,
    ) -> Result<Self> {
        let deployment = &inputs.deployment;
        let details = KitDetails {
            release_url: url,
            needs_registry: deployment.pulling_pods(),
            unchecked: workloads.unchecked.clone(),
            ..Default::default()
        };
        let excluded = inputs.excluded.iter().map(|image| LeftOut { image: image.clone(), reason: EXCLUDED.into() });
        let mut extras = Self { files: BTreeMap::new(), details, excluded: excluded.collect() };

        let named: Vec<_> = options.files.iter().map(|path| SiteFile::at(path)).collect();
        let wanted = named.iter().chain(&deployment.files);
        for (name, file) in files::open_all(session, wanted, &options.mirrors, &options.out)? {
            extras.files.insert(format!("{KIT_FILES}/{name}"), file);
        }
        for chart in &deployment.charts {
            let file = format!("{KIT_CHARTS}/{}", chart.file_name());
            extras.files.insert(file.clone(), CarriedFile { content: chart.package.clone(), is_program: false });
            extras.details.charts.push(ChartOrigin {
                name: chart.name.clone(),
                version: chart.version.clone(),
                file,
                source: chart.source.clone(),
            });
        }
        if !options.no_tool {
            extras.add_tool(session, options.split)?;
        }
        Ok(extras)
    }

    /// No node needs the tool, so a `limit` that it does not fit is no error. The summary and README.txt say so.
    fn add_tool(&mut self, session: &Session, limit: Option<u64>) -> Result<()> {
        let content = session.store.file(&std::env::current_exe()?)?;
        if limit.is_none_or(|limit| content.size <= limit) {
            self.details.tool_runs_on = Some(machines_for(content.path())?);
            self.files.insert(TOOL.into(), CarriedFile { content, is_program: true });
        }
        Ok(())
    }

    /// What tells these from any others.
    pub fn identity(&self) -> Result<Digest> {
        let files: Vec<_> =
            self.files.iter().map(|(name, file)| (name, file.content.digest, file.is_program)).collect();
        Digest::of_json(&(files, &self.details, &self.excluded))
    }

    pub fn write(&self, writer: &mut KitWriter) -> Result<()> {
        for (name, file) in &self.files {
            if file.is_program { writer.program(name, &file.content)? } else { writer.file(name, &file.content)? }
        }
        Ok(())
    }
}
