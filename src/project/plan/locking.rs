//! Which lock a build follows.

use super::BuildOptions;
use crate::Result;
use crate::base::error::bail;
use crate::project::lock::Lock;
use crate::project::tree::Project;
use crate::project::vendored;

/// The lock that a build follows: the vendor folder's, the one named, or the one beside the recipe.
pub(super) fn for_build(project: &Project, options: &BuildOptions) -> Result<Option<Lock>> {
    let own = Lock::find(project, options.inputs.lock.as_deref())?;
    if options.release
        && let Some(named) = own.as_ref().filter(|_| options.inputs.lock.is_some())
        && let Some(beside) = Lock::find(project, None)?.filter(|beside| !beside.agrees_with(named))
    {
        bail!(
            "{} and the project's own {} pin different inputs", named.file.display(), beside.file.display();
            "drop --lock; if the change is intended, run `rke2-xtask lock` and commit the result"
        );
    }
    let Some(vendored) = options.vendor.as_deref().map(vendored::read_lock).transpose()? else {
        if options.locked && own.is_none() {
            bail!(
                "--locked needs a lock file, and there is none";
                "write one with `rke2-xtask lock`, or name it with --lock"
            );
        }
        return Ok(own);
    };
    if let Some(own) = own.filter(|own| !own.agrees_with(&vendored)) {
        bail!(
            "{} and {} pin different inputs", own.file.display(), vendored.file.display();
            "run `rke2-xtask vendor` again"
        );
    }
    Ok(Some(vendored))
}
