//! `install-node.sh`, which is written as several files and shipped as one, and its rules.
//!
//! The script places the archives itself, because `install.sh` would write over those that a rollback needs.

use super::writer::KitWriter;
use crate::Result;
use crate::folder::records::KitRecord;
use crate::node::script_rules;

macro_rules! embed {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../../../scripts/install-node/", $name, ".sh"))),)*] };
}

const MAIN: &str = include_str!("../../../scripts/install-node.sh");
const PARTS: &[(&str, &str)] =
    embed!["messages" "kit" "config" "node" "record" "archives" "check" "cluster" "health" "rollback" "upgrade"];

pub(super) fn write(writer: &mut KitWriter, kit: &KitRecord) -> Result<()> {
    writer.file("install-node.sh", script().into_bytes())?;
    writer.file("install-node.rules", script_rules::text(kit, &writer.contents)?.into_bytes())
}

fn script() -> String {
    let mut script = MAIN.to_owned();
    for (name, text) in PARTS {
        script = script.replace(&format!(". \"$kit/install-node/{name}.sh\""), text);
    }
    script
}
