//! The `lock` command.

use crate::io::session::Session;
use crate::project::go;
use crate::project::lock::Lock;
use crate::project::pinning::{Locked, fetch_all};
use crate::project::plan::InputOptions;
use crate::project::source::Fetcher;
use crate::{Error, Result};

/// Asks the servers what each of the project's downloads and images is now, and writes that down.
pub fn lock(session: &Session, options: &InputOptions) -> Result<Locked> {
    let project = options.project(session)?;
    let Some(file) = options.lock.clone().or(project.lock_file.clone()) else {
        return Err(Error::new("a checkout has no recipe file or overlay to put the lock beside")
            .hint("say where with --lock FILE, or commit an rke2-xtask.toml that holds `format = 1`")
            .usage());
    };
    if file.exists() {
        Lock::read(&file).map_err(|error| {
            error
                .context("refusing to replace a file that is not a lock")
                .hint("delete it, or name another with --lock")
        })?;
    }
    let c_compiler = go::c_compiler_for(session, &project.programs()?)?;
    let mirrors = project.mirrors(&options.mirrors)?;
    let mut fetcher = Fetcher::new(session, &mirrors);
    fetcher.refresh = !session.settings.offline;
    fetch_all(&project, &fetcher)?;
    let lock = Lock::of(&project, file, c_compiler, fetcher.used().clone());
    lock.write()?;
    Ok(Locked::of(&lock, lock.file.clone()))
}
