//! The `lock` command.

use crate::Result;
use crate::io::session::Session;
use crate::project::lock::Lock;
use crate::project::pinning::{Locked, fetch_all};
use crate::project::plan::InputOptions;
use crate::project::source::Fetcher;

/// Asks the servers what each of the project's downloads and images is now, and writes that down.
pub fn lock(session: &Session, options: &InputOptions) -> Result<Locked> {
    let project = options.project(session)?;
    let file = options.lock.clone().unwrap_or(project.lock_file.clone());
    if file.exists() {
        Lock::read(&file).map_err(|error| {
            error
                .context("refusing to replace a file that is not a lock")
                .hint("delete it, or name another with --lock")
        })?;
    }
    let mirrors = project.mirrors(&options.mirrors)?;
    let mut fetcher = Fetcher::new(session, &mirrors);
    fetcher.refresh = !session.settings.offline;
    fetch_all(&project, &fetcher)?;
    let lock = Lock::of(&project, file, None, fetcher.used().clone());
    lock.write()?;
    Ok(Locked::of(&lock, lock.file.clone()))
}
