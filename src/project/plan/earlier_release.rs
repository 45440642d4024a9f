//! `--runtime-image release`: finding a release whose image was made, and has this tree's files.
//!
//! Git does not record which releases were an exe alone. But such a release has the same image inputs as an earlier
//! one, which `--release` sees to, so the earliest release with given inputs is one whose image was made. RKE2 makes an
//! image for each of its own releases, so among those the latest is taken, which is the one that a node has.

use std::path::Path;

use super::image_inputs::Comparison;
use super::{BuildOptions, TreeReading};
use crate::base::env::Env;
use crate::base::error::bail;
use crate::base::files::relative;
use crate::base::text::some_of;
use crate::io::git::Git;
use crate::io::session::Session;
use crate::model::version::ReleaseTag;
use crate::project::checkout;
use crate::project::tree::Project;
use crate::project::version::as_tag;
use crate::{Error, Result};

const WAYS_OUT: &str =
    "drop --runtime-image to build the image too, or name an image on purpose with --runtime-image REF";

enum Search {
    /// The release, after the repository that its image had.
    Found(String, ReleaseTag),
    /// With what speaks against each release.
    NotFound(Error),
}

/// The release, after the repository that its image had.
pub(super) fn find(
    session: &Session,
    reading: &TreeReading,
    options: &BuildOptions,
    version: &str,
) -> Result<(String, ReleaseTag)> {
    match search(session, reading, options, version)? {
        Search::Found(repository, release) => Ok((repository, release)),
        Search::NotFound(refusal) => Err(refusal.hint(WAYS_OUT)),
    }
}

/// Refuses to release an exe alone from the first tree with these image inputs. Later builds would ask for its image.
pub(super) fn refuse_new_inputs(
    session: &Session,
    reading: &TreeReading,
    options: &BuildOptions,
    version: &str,
) -> Result<()> {
    // Where the history gives no answer, naming the image is the way out that the error offers.
    let Ok(Search::NotFound(refusal)) = search(session, reading, options, version) else { return Ok(()) };
    Err(refusal
        .because(format!("so later builds would take {version} for a release with an image of its own"))
        .hint("drop --runtime-image to release the image too, or undo the changes to it")
        .hint("to try this exe with the image that you named, build it without --release and without a release tag"))
}

fn search(session: &Session, reading: &TreeReading, options: &BuildOptions, version: &str) -> Result<Search> {
    let Some(git) = &reading.git else {
        bail!("--runtime-image release needs git's history, which a source export lacks"; "{WAYS_OUT}");
    };
    let own = ReleaseTag::parse(version);
    let mut refusal = Error::new("no release has a runtime image with this tree's files");
    let mut upstreams = None;
    for release in releases(git, &reading.project)? {
        if upstreams.is_some() && (!release.has_stock_form() || release.is_candidate()) {
            continue;
        }
        let export = session.store.scratch()?;
        let then = match ReleasedTree::unpack(session, git, &reading.project, options, &release, export.path()) {
            Ok(then) => then,
            Err(error) => {
                refusal = refusal.because(format!("{release} cannot be read: {error}"));
                continue;
            }
        };
        // Nobody makes the image of the release that is being built as an exe alone.
        let is_own = own.as_ref().is_some_and(|own| own.is_same_release(&release));
        if !then.is_upstreams && (is_own || upstreams.is_some()) {
            continue;
        }
        let comparison = Comparison::new(session, git, reading, &release)?;
        let changed = comparison.changed_inputs(then.as_built()).map_err(|error| error.hint(WAYS_OUT))?;
        if !changed.is_empty() {
            refusal = refusal.because(format!("changed since {release}: {}", some_of(changed)));
        } else if then.is_upstreams {
            upstreams = Some(Search::Found(then.repository(&release)?, release));
        } else {
            return Ok(Search::Found(then.repository(&release)?, release));
        }
    }
    Ok(upstreams.unwrap_or(Search::NotFound(refusal)))
}

/// The releases of the tree's Kubernetes version that may have made an image, earliest first.
fn releases(git: &Git, project: &Project) -> Result<Vec<ReleaseTag>> {
    let kubernetes = &project.recipe.kubernetes;
    let mut releases = Vec::new();
    for names in git.tags_in_history()?.into_iter().rev() {
        let mut tags: Vec<_> = names.iter().filter_map(|name| ReleaseTag::parse(name)).collect();
        // Of a fork's tags on one commit, a build takes only the highest.
        let chosen = ReleaseTag::choose(&names, kubernetes);
        tags.retain(|tag| tag.has_stock_form() || Some(tag) == chosen.as_ref());
        tags.sort();
        releases.extend(tags.into_iter().filter(|tag| tag.is_for(kubernetes)));
    }
    // A fork's release job passes over candidates.
    releases.retain(|tag| tag.has_stock_form() || !tag.is_candidate());
    // Nodes run the release, and not its candidates.
    releases.sort_by_key(ReleaseTag::is_candidate);

    // Without the first release, a later one would seem to be the earliest.
    let is_shallow = git.is_shallow()?;
    let may_lack_the_first = is_shallow || checkout::is_checkout(&project.root);
    if releases.is_empty() || may_lack_the_first && !releases.iter().any(ReleaseTag::is_first_revision) {
        let depth = if is_shallow { " --unshallow" } else { "" };
        return Err(Error::new(format!("the release tag {kubernetes}+rke2r1 is not among this commit's ancestors"))
            .hint(format!("fetch upstream's tags with `git fetch --tags{depth} UPSTREAM`, and push them to your fork"))
            .hint(WAYS_OUT));
    }
    Ok(releases)
}

/// The project as a release's commit has it.
struct ReleasedTree {
    plain: Project,
    /// Under the present variables, such as REPO.
    overridden: Project,
    /// Whether RKE2 itself made the release.
    is_upstreams: bool,
}

impl ReleasedTree {
    fn unpack(
        session: &Session,
        git: &Git,
        now: &Project,
        options: &BuildOptions,
        release: &ReleaseTag,
        folder: &Path,
    ) -> Result<Self> {
        let folder = fs_err::canonicalize(folder)?;
        let reference = format!("refs/tags/{release}");
        tar::Archive::new(git.bytes(&["archive", "--format=tar", &reference])?.as_slice()).unpack(&folder)?;
        // The build files may name a file in a submodule. Its commit is compared apart.
        for (path, _) in git.files_of(&reference)?.iter().filter(|(_, file)| file.is_submodule()) {
            let place = folder.join(relative(path, &git.top));
            if std::fs::remove_dir(&place).is_ok() {
                fs_err::os::unix::fs::symlink(path, place)?;
            }
        }
        let root = folder.join(relative(&now.root, &git.top));
        let named = now.recipe_file.as_ref().filter(|_| options.inputs.recipe.is_some());
        let named = named.and_then(|file| Some(folder.join(file.strip_prefix(&git.top).ok()?)));
        let named = named.filter(|file| file.is_file());
        let plain = read(&root, named.as_deref(), &Env::default())?;
        let is_upstreams = release.is_first_revision() || names_itself(&plain, release);
        Ok(Self { plain, overridden: read(&root, named.as_deref(), &session.env)?, is_upstreams })
    }

    /// RKE2 builds with its scripts' defaults. A fork is taken to build each of its releases with the same variables.
    fn as_built(&self) -> &Project {
        if self.is_upstreams { &self.plain } else { &self.overridden }
    }

    fn repository(&self, release: &ReleaseTag) -> Result<String> {
        let plain = &self.plain.recipe.image.repository;
        let repository = &self.as_built().recipe.image.repository;
        if release.has_stock_form() && repository != plain {
            bail!(
                "the image of {release} is {plain} if RKE2 made that release, and {repository} if your fork did";
                "name the image with --runtime-image REF"
            );
        }
        Ok(repository.clone())
    }
}

/// For each later revision, RKE2 builds Kubernetes again, and its scripts name that build: `v1.34.3-rke2r2-build...`.
fn names_itself(project: &Project, release: &ReleaseTag) -> bool {
    let tag = format!(":{}-build", as_tag(&release.to_string()));
    release.has_stock_form() && project.recipe.agent.stamps.values().any(|it| String::from(it.clone()).contains(&tag))
}

fn read(root: &Path, recipe: Option<&Path>, env: &Env) -> Result<Project> {
    match recipe {
        Some(file) => Project::from_file(root.to_owned(), file),
        None => Project::at(root.to_owned(), env),
    }
}
