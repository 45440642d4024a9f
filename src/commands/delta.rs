//! `delta`: the least that must travel to turn OLD into NEW. `apply` makes NEW on the far side.

use std::path::PathBuf;

use crate::Result;
use crate::base::error::{Context, bail};
use crate::delta::{self, Delta, DeltaFacts, Method, Tree, WrittenDelta, check_outside};
use crate::folder::{Folder, Reading};
use crate::io::output::Place;
use crate::io::session::Session;
use crate::node::{self, Question, Scope, Upgrade};

#[derive(clap::Args)]
pub struct DeltaOptions {
    /// What the far side has: an archive, a build folder or a kit
    pub old: PathBuf,
    /// What the far side is to get, of the same kind
    pub new: PathBuf,
    /// The delta to write
    #[arg(long, value_name = "FILE")]
    pub out: PathBuf,
    /// Give the same bytes whoever compressed NEW, and whichever version applies the delta. It is far larger
    #[arg(long)]
    pub exact: bool,
}

/// Writes one file, with which `apply` makes NEW from OLD.
pub fn delta(session: &Session, options: &DeltaOptions) -> Result<WrittenDelta> {
    let DeltaOptions { old, new, out, exact } = options;
    let (old, new) = Tree::read_pair(old, new)?;
    check_outside(out, &old.root)?;
    check_outside(out, &new.root)?;
    if out.symlink_metadata().is_ok() && !delta::is_delta(out) {
        bail!("{} exists, and is not a delta", out.display(); "move it away, or give --out another name");
    }
    node::check(&Folder::at(&new.root)?.read(session, Reading::Everything), &Question::of(Scope::Halves))
        .require(&session.report, format!("`verify` would reject {} at the site", new.root.display()))?;
    let place = Place::beside(out, &session.report)?;
    let staged = place.folder.join("delta");
    delta::make(&session.report, &old, &new, &staged, *exact).context(|| format!("cannot make {}", out.display()))?;
    let delta = Delta::open(&staged)?;
    fs_err::File::open(&staged)?.sync_data()?;
    fs_err::rename(&staged, out)?;

    for file in &delta.index.files {
        match file.method {
            Method::Repacked => session.report.warn(format!(
                "{} is someone else's compression, which cannot be made again. `apply` will give the same images with \
                 the same IDs, in a file with another checksum. To keep its bytes, at the cost of a larger delta, \
                 pass --exact",
                file.path
            )),
            Method::Whole if !exact => session.report.warn(format!(
                "{} travels whole, because it is someone else's compression and must keep its bytes, or because that \
                 is smaller. Its checksum, and any signature, will hold",
                file.path
            )),
            _ => {}
        }
    }
    if new.is_folder && delta.index.files.iter().any(|file| file.method == Method::Repacked) {
        session
            .report
            .warn("the site will have other bytes than NEW. Run `apply` here too, and keep its result as the next OLD");
    }
    let upgrade = Upgrade::between(old.record(), new.record());
    Ok(WrittenDelta { format: 1, file: out.clone(), upgrade, facts: DeltaFacts::of(&delta) })
}
