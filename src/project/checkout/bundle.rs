//! The bundle: what the packaging script puts in its tar file.

use std::rc::Rc;

use super::disk::{Leaf, Node, leaves};
use super::host::Host;
use super::path::split;
use super::shell::Shell;
use super::unknown::Known;
use crate::model::recipe::{Bundle, is_replaced};

const SCRIPT: &str = "scripts/package-windows-bundle";

/// The bundle and where it is packed. `agent` is where the build script left the exe.
pub(super) fn read(host: &Host, agent: &str) -> Known<(Bundle, Rc<str>)> {
    let reader = host.reader;
    if !reader.is_file(SCRIPT) {
        return Ok((Bundle::default(), SCRIPT.into()));
    }
    let mut shell = Shell::on(host)?;
    shell.disk.make_folder(split(agent).0);
    shell.disk.put(agent, Node::Agent);
    shell.run_file(SCRIPT)?;
    let archives = &shell.notes.archives;
    let Some((_, contents, place)) = archives.iter().find(|(name, ..)| name.contains("windows")).or(archives.last())
    else {
        let cause = shell.exit.unwrap_or_else(|| reader.unknown("the script ends here"));
        return Err(cause.needed_for("the bundle, as no `tar -c` is reached"));
    };
    reader.move_to(place.clone());
    let (mut bundle, mut exes) = (Bundle::default(), Vec::new());
    for leaf in leaves(reader, "", contents)? {
        match leaf {
            Leaf::Entry(entry, _) => bundle.files.push(entry),
            Leaf::EmptyFolder(folder) => bundle.folders.push(folder),
            Leaf::Agent(path) => exes.push(path),
            Leaf::Unknown(to, _) if is_replaced(&to, &host.overlay.bundle.files) => {}
            Leaf::Unknown(_, unknown) => return Err(unknown),
            Leaf::Compiled(to, _) => return Err(reader.unknown(format!("the bundle cannot take {to}"))),
        }
    }
    let [exe] = exes.try_into().map_err(|_| reader.unknown("the bundle must hold the agent exactly once"))?;
    Ok((Bundle { exe, ..bundle }, place.clone()))
}
