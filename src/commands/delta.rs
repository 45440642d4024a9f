//! `delta`: the least that must travel to turn OLD into NEW. `apply` makes NEW on the far side.

use std::path::PathBuf;

use crate::Result;
use crate::base::error::{Context, bail};
use crate::delta::{self, Delta, DeltaFacts, FarSide, Tree, WrittenDelta, check_outside};
use crate::folder::records::{DELTA_FORMAT, DeltaSupport};
use crate::folder::{Content, Folder, Reading};
use crate::io::output::Place;
use crate::io::pack::ENCODERS;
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
    /// Give the same bytes whoever compressed NEW, and whichever libraries the far side has. It is far larger
    #[arg(long)]
    pub exact: bool,
    /// The latest format that the far side reads [default: that of the tool which made OLD if it is a kit, or else 2]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(DELTA_FORMAT)))]
    pub format: Option<u32>,
}

/// Writes one file, with which `apply` makes NEW from OLD.
pub fn delta(session: &Session, options: &DeltaOptions) -> Result<WrittenDelta> {
    let DeltaOptions { old, new, out, .. } = options;
    let (old, mut new) = Tree::read_pair(old, new)?;
    check_outside(out, &old.root)?;
    check_outside(out, &new.root)?;
    if out.symlink_metadata().is_ok() && !delta::is_delta(out) {
        bail!("{} exists, and is not a delta", out.display(); "move it away, or give --out another name");
    }
    let folder = Folder::at(&new.root)?.read(session, Reading::Everything);
    new.note_archives(&folder);
    node::check(&folder, &Question::of(Scope::Halves))
        .require(&session.report, format!("`verify` would reject {} at the site", new.root.display()))?;
    let place = Place::beside(out, &session.report)?;
    let staged = place.folder.join("delta");
    let site = site_tool(&old, options);
    let far_side = FarSide { may_compress: !options.exact && site.encoders == ENCODERS, may_deflate: site.format >= 2 };
    delta::make(&session.report, &old, &new, &staged, far_side).context(|| format!("cannot make {}", out.display()))?;
    let delta = Delta::open(&staged)?;
    fs_err::File::open(&staged)?.sync_data()?;
    fs_err::rename(&staged, out)?;
    let upgrade = Upgrade::between(old.record(), new.record());
    let is_for_older_tool = options.format.is_none() && (site.format < DELTA_FORMAT || site.encoders != ENCODERS);
    Ok(WrittenDelta { format: 1, file: out.clone(), upgrade, is_for_older_tool, facts: DeltaFacts::of(&delta) })
}

/// A site applies the delta with the tool that came with its last kit.
fn site_tool(old: &Tree, options: &DeltaOptions) -> DeltaSupport {
    match (options.format, old.record().map(|entry| &entry.content)) {
        (Some(format), _) => DeltaSupport { format, ..DeltaSupport::of_this_tool() },
        (None, Some(Content::Kit(kit))) => kit.deltas.clone(),
        (None, _) => DeltaSupport::of_this_tool(),
    }
}
