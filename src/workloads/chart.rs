//! A Helm chart as a package, and as the artifact that a registry keeps.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use serde_json::Value;

use super::helm::Helm;
use crate::Result;
use crate::base::error::{Context, bail};
use crate::base::files::{DOCUMENT_LIMIT, decode_text, read_limited};
use crate::base::yaml;
use crate::images::image::{Image, ImageTree, Part};
use crate::io::pack::Tar;
use crate::io::session::Session;
use crate::io::store::Blob;
use crate::model::document::Document;
use crate::model::name::ImageName;

const CONFIG_TYPE: &str = "application/vnd.cncf.helm.config.v1+json";
pub(super) const PACKAGE_TYPE: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";

const DESCRIPTION: &str = "Chart.yaml";

/// The most that helm itself unpacks.
const UNPACKED_LIMIT: u64 = 100 << 20;

#[derive(Clone)]
pub(crate) struct Chart {
    pub name: String,
    pub version: String,
    pub package: Blob,
    /// Where it was fetched, without a login. Nothing for a chart of this machine.
    pub source: Option<String>,
    /// Its name in an archive, which decides where `push` puts it.
    pub reference: ImageName,
    /// Nothing if `reference` is to be copied from its registry, with its digest and signatures.
    pub artifact: Option<ImageTree>,
}

/// Whether `path` is a chart's folder or package. An image archive may be a `.tgz` too.
pub(crate) fn is_chart(path: &Path) -> bool {
    if !path.is_file() {
        return path.join(DESCRIPTION).is_file();
    }
    let Ok(file) = std::fs::File::open(path) else { return false };
    // helm writes the description first, and tar may put it anywhere. Either way, one folder holds everything.
    let mut package = tar::Archive::new(MultiGzDecoder::new(file).take(UNPACKED_LIMIT));
    let members = package.entries().into_iter().flatten().map_while(|member| member.ok());
    let mut small = members.take_while(|member| member.size() <= 2 * DOCUMENT_LIMIT);
    small.any(|member| is_description(&member.path_bytes()))
}

fn is_description(path: &[u8]) -> bool {
    String::from_utf8_lossy(path).split_once('/').is_some_and(|(_, rest)| rest == DESCRIPTION)
}

impl Chart {
    pub(super) fn at(session: &Session, path: &Path) -> Result<Self> {
        if !path.is_dir() {
            return Self::of_package(session, session.store.insert(fs_err::File::open(path)?)?);
        }
        let package = Helm::new(session, "package")?.write_package(std::path::absolute(path)?).map_err(|error| {
            let lacks_dependency = error.to_string().contains("missing in charts/");
            if lacks_dependency { error.hint("run `helm dependency build` in the chart's folder") } else { error }
        })?;
        Self::of_package(session, timeless(session, &package)?)
    }

    pub(super) fn of_package(session: &Session, package: Blob) -> Result<Self> {
        let facts = description(&package)?;
        let (Some(name), Some(version)) = (facts.get("name").cloned(), facts.get("version").cloned()) else {
            bail!("its {DESCRIPTION} lacks a name or a version");
        };
        if name.contains('/') {
            bail!("{name:?} is not the name of a chart");
        }
        let reference = format!("charts/{}:{}", name.to_lowercase(), version.replace('+', "_")).parse()?;
        let config = Part::of_blob(CONFIG_TYPE, session.store.insert(serde_json::to_vec(&facts)?.as_slice())?);
        let layer = Part::of_blob(PACKAGE_TYPE, package.clone());
        let manifest = Document::image(config.descriptor.clone(), vec![layer.descriptor.clone()])?;
        let artifact = Some(ImageTree::lone(Image::new(manifest, config, vec![layer], Some(None))));
        Ok(Self { name, version, package, source: None, reference, artifact })
    }

    /// The name that `helm pull` gives its package.
    pub fn file_name(&self) -> String {
        format!("{}-{}.tgz", self.name, self.version)
    }
}

/// What registries show of a chart.
fn description(package: &Blob) -> Result<BTreeMap<&'static str, String>> {
    let mut package = tar::Archive::new(MultiGzDecoder::new(package.open()?).take(UNPACKED_LIMIT));
    for member in package.entries()? {
        let member = member.context(|| "it is not a chart package")?;
        if !is_description(&member.path_bytes()) {
            continue;
        }
        let documents = yaml::documents(&decode_text(&read_limited(member, DOCUMENT_LIMIT)?)?, DESCRIPTION)?;
        let mut facts = BTreeMap::new();
        for key in ["apiVersion", "name", "version", "appVersion", "description", "type"] {
            match documents.first().map(|fields| &fields[key]) {
                Some(Value::String(text)) => facts.insert(key, text.clone()),
                Some(Value::Number(number)) => facts.insert(key, number.to_string()),
                _ => None,
            };
        }
        return Ok(facts);
    }
    bail!("it is not a chart package: it has no {DESCRIPTION}")
}

/// The same files in one order and with one time. helm writes the clock's time, or each file's.
fn timeless(session: &Session, package: &Blob) -> Result<Blob> {
    let mut files = BTreeMap::new();
    for member in tar::Archive::new(MultiGzDecoder::new(package.open()?)).entries()? {
        let member = member?;
        files.insert(String::from_utf8_lossy(&member.path_bytes()).into_owned(), read_limited(member, UNPACKED_LIMIT)?);
    }
    let mut tar = Tar::new(0);
    for (path, bytes) in files {
        tar.file(&path, bytes)?;
    }
    session.store.insert_with(|writer| {
        let mut encoder = GzEncoder::new(writer, flate2::Compression::default());
        tar.finish().write_to(&mut encoder)?;
        Ok(encoder.try_finish()?)
    })
}
