//! `plan` and `version`.

use crate::Result;
use crate::io::session::Session;
use crate::project::plan::{BuildOptions, Identity, Job, Plan};

/// Works out what `build-windows` would do. It opens no socket.
pub fn plan(session: &Session, options: &BuildOptions) -> Result<Plan> {
    let job = Job::plan(session, options, None)?;
    job.warn_of_inputs(session);
    Ok(job.plan.shown())
}

/// The part of the plan that names the build.
pub fn identify(session: &Session, options: &BuildOptions) -> Result<Identity> {
    Ok(Job::plan(session, options, None)?.plan.identity)
}
