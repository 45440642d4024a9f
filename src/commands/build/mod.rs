//! Carrying out a plan.

mod agent;
mod authenticode;
mod contents;
mod flags;
mod images;
mod neighbours;
mod programs;
mod provenance;
mod report;
mod reuse;
mod runtime;
mod sbom;

use std::path::PathBuf;

use authenticode::SigningHook;
use contents::ShippedFile;
use report::Report;

use crate::Result;
use crate::base::error::zip;
use crate::base::parallel;
use crate::folder::seal::Seal;
use crate::folder::{Folder, Reading};
use crate::images::source::ImageSource;
use crate::io::cosign::SigningKey;
use crate::io::net::Mirror;
use crate::io::output::{Output, Staged};
use crate::io::pack::Packer;
use crate::io::session::Session;
use crate::model::artifact;
use crate::node::{self, Question, Scope, installer};
use crate::project::go::{self, Compiler};
use crate::project::plan::{BuildOptions, Job, Snapshots};
use crate::project::prepare::prepare;
use crate::project::source::{Fetcher, Files, Sources};
use crate::project::vendored::load_vendored;

/// A finished build.
#[derive(Debug)]
pub struct Built {
    pub report: Report,
    pub folder: PathBuf,
    /// False if every file was already as it should be.
    pub changed: bool,
}

/// What both halves of a build work with.
struct Workshop<'a> {
    session: &'a Session,
    job: &'a Job<'a>,
    snapshots: &'a Snapshots,
    sources: Sources<'a>,
    packer: Packer<'a>,
    output: &'a Output<'a>,
}

/// One half's artifacts, and the files that went into them.
#[derive(Default)]
struct Made {
    staged: Vec<Staged>,
    files: Files,
    shipped: Vec<ShippedFile>,
}

/// Builds the agent, the runtime image and the archives. The output folder changes only if all of it succeeds.
pub fn build(session: &Session, options: &BuildOptions) -> Result<Built> {
    let snapshots = Snapshots::open(session, options)?;
    let job = {
        let _task = session.report.task("Planning", None);
        Job::plan(session, options, Some(&snapshots))?
    };
    job.warn_of_inputs(session);
    // The quick checks come before any long work.
    session.registries.check_config()?;
    let key = options.sign_key.as_deref().map(|source| SigningKey::load(session, source)).transpose()?;
    let hook = options.sign_exe.as_deref().map(|program| SigningHook::find(session, program)).transpose()?;
    let mirrors = job.project.mirrors(&options.inputs.mirrors)?;
    let mut compiler = Compiler::new(session, &job.project.go, &mirrors);
    compiler.c_compiler = go::c_compiler_for(session, job.programs())?;
    check_lock(session, &job, &mirrors, compiler.c_compiler.as_deref())?;
    let seal = Seal { folder: &job.out, name: artifact::CHECKSUMS, key: key.as_ref() };
    let output = Output::open(session, &job.out, || neighbours::replaceable(&seal))?;
    output.check_vacant(&job.plan.artifacts).map_err(|error| neighbours::explain_clash(&job.out, error))?;
    reuse::refuse_other_export(session, &job)?;
    let flags = flags::of(session, &job)?;

    if let Some(folder) = &options.vendor {
        compiler.vendored_modules = Some(load_vendored(session, folder, &job.project)?);
    }
    prepare(session, &job.project, &compiler, &snapshots.tree)?;
    let mut fetcher = Fetcher::new(session, &mirrors);
    fetcher.pins = job.lock.as_ref().map(|lock| lock.pins.clone()).unwrap_or_default();
    let sources = Sources {
        root: &job.project.root,
        snapshot: &snapshots.tree,
        components: &job.components,
        fetcher: &fetcher,
        compiler: &compiler,
    };
    let shop = Workshop {
        session,
        job: &job,
        snapshots: &snapshots,
        sources,
        packer: Packer { session, level: options.compression },
        output: &output,
    };
    let (agent, images) = parallel::both(
        || match &job.agent {
            Some(program) => shop.make_agent(program, hook.as_ref()),
            None => Ok(Made::default()),
        },
        || match &job.images {
            Some(images) => shop.make_images(images),
            None => Ok(Made::default()),
        },
    );
    let (agent, images) = zip(agent, images)?;

    let mut staged: Vec<Staged> = agent.staged.into_iter().chain(images.staged).collect();
    staged.push(output.stage(artifact::INSTALLER, installer::script())?);
    let mut report = Report::new(&job, compiler.c_compiler.clone(), fetcher.used().clone(), flags);
    (report.bundle_files, report.image_files) = (agent.shipped, images.shipped);
    if options.release {
        staged.push(output.stage(artifact::SBOM, sbom::sbom(&job, &agent.files, &images.files)?)?);
        staged.push(output.stage(artifact::PROVENANCE, provenance::provenance(&job, &report, &staged)?)?);
    }
    report.list(&staged);
    staged.push(output.stage(artifact::REPORT, crate::base::files::pretty_json(&report)?)?);
    let checksums = neighbours::shared_checksums(session, &output, &job.out, &staged);
    staged.extend(seal.stage(&output, checksums)?);

    check(session, &job, &staged)?;
    let _task = session.report.task(format!("Publishing to {}", job.out.display()), None);
    // `build.json` must be the same without the key, so only the caller's report names the signature.
    if key.is_some() {
        report.plan.artifacts.push(artifact::SIGNATURE.into());
    }
    let changed = output.publish(&staged)?;
    reuse::remember(session, &job, &images.files);
    Ok(Built { changed, report, folder: job.out })
}

fn check(session: &Session, job: &Job, staged: &[Staged]) -> Result<()> {
    let (label, reading) = match job.options.release {
        true => ("Verifying everything", Reading::Everything),
        false => ("Checking that the names agree", Reading::Names),
    };
    let _task = session.report.task(label, None);
    node::check(&Folder::staged(&job.out, staged).read(session, reading), &Question::of(Scope::Halves))
        .require(&session.report, "a node would not start from what was built")
        .map(drop)
}

/// Compares the lock with what a plan does not ask: the C compiler's version, and the registries.
/// Only `--locked` asks the registries whether a tag has moved.
fn check_lock(session: &Session, job: &Job, mirrors: &[Mirror], c_compiler: Option<&str>) -> Result<()> {
    let Some(lock) = &job.lock else { return Ok(()) };
    let mut drift = Vec::from_iter(c_compiler.and_then(|found| lock.c_compiler_drift(found)));
    if !job.options.locked {
        if let Err(drift) = lock.require_none(drift) {
            session.report.warn(drift);
        }
        return Ok(());
    }
    if !session.settings.offline && job.options.vendor.is_none() {
        for (name, locked) in lock.pins.images.iter().filter(|(name, _)| job.plan.images.contains(name)) {
            let now = ImageSource::resolve(session, &name.parse()?, None, mirrors)?.root.digest;
            if now != *locked {
                drift.push(format!("{name} now points at {now}, but {locked} is locked"));
            }
        }
    }
    lock.require_none(drift)
}
