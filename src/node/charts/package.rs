//! The chart inside one of RKE2's HelmChart resources.

use std::collections::BTreeMap;
use std::io::Read;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::read::MultiGzDecoder;
use serde_json::Value;

use crate::Result;
use crate::base::error::{Context, bail};
use crate::base::files::{DOCUMENT_LIMIT, decode_text, read_limited};
use crate::base::yaml;
use crate::base::yaml_value::YamlValue;

/// Ten times the largest chart of any release.
const UNPACKED_LIMIT: u64 = 32 << 20;
const NESTING_LIMIT: usize = 16;

#[derive(Default)]
pub(super) struct Package {
    /// `Chart.yaml`.
    pub description: Value,
    pub values: Value,
    pub templates: Vec<String>,
    pub subcharts: BTreeMap<String, Package>,
}

impl Package {
    /// Nothing for a file with no chart in it, such as the comment that stands for a chart which was removed.
    pub fn of_resource(resource: &[u8]) -> Result<Option<Self>> {
        let resource = document(&decode_text(resource)?, "the resource")?;
        let Some(content) = resource["spec"]["chartContent"].as_str() else { return Ok(None) };
        let packed = BASE64_STANDARD.decode(content.trim()).ok().context(|| "its chartContent is not base64")?;
        let mut package = Self::default();
        for member in tar::Archive::new(MultiGzDecoder::new(packed.as_slice()).take(UNPACKED_LIMIT)).entries()? {
            let member = member?;
            let path = String::from_utf8_lossy(&member.path_bytes()).into_owned();
            let parts: Vec<&str> = path.split('/').skip(1).collect();
            if parts.len() > NESTING_LIMIT {
                bail!("its folders are nested too deeply");
            }
            package.add(&parts, member)?;
        }
        Ok(Some(package))
    }

    fn add(&mut self, path: &[&str], file: impl Read) -> Result<()> {
        match path {
            [name @ "Chart.yaml"] => self.description = document(&text_of(file)?, name)?,
            [name @ "values.yaml"] => self.values = document(&text_of(file)?, name)?,
            // Neither of these runs when a chart is installed.
            ["templates", "NOTES.txt"] | ["templates", "tests", ..] => {}
            ["templates", ..] => self.templates.push(text_of(file)?),
            ["charts", name, rest @ ..] => self.subcharts.entry((*name).to_owned()).or_default().add(rest, file)?,
            _ => {}
        }
        Ok(())
    }

    /// Whether helm installs the subchart. A condition that the values do not answer counts as true.
    pub fn enables(&self, subchart: &str, values: &Value) -> bool {
        let dependencies = self.description["dependencies"].as_array().into_iter().flatten();
        let conditions = dependencies.filter(|it| it["name"] == subchart).filter_map(|it| it["condition"].as_str());
        let paths = conditions.flat_map(|condition| condition.split(','));
        let mut answers = paths.filter_map(|path| path.trim().split('.').fold(values, |it, key| &it[key]).as_bool());
        answers.next().unwrap_or(values[subchart]["enabled"] != false)
    }
}

fn text_of(file: impl Read) -> Result<String> {
    decode_text(&read_limited(file, DOCUMENT_LIMIT)?)
}

fn document(text: &str, name: &str) -> Result<Value> {
    Ok(yaml::first::<YamlValue>(text, name)?.value)
}
