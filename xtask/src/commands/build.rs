//! `build-windows`, `plan` and `version`.

use clap::ValueEnum;
use rke2_build::{BuildOptions, Built, Error, Identity, Plan, Session, count};

use super::Outcome;
use crate::ui::{GOOD, SCREEN, STRONG, Summary, Ui, height, size, table};

#[derive(Clone, Copy, ValueEnum)]
pub enum VersionFormat {
    Text,
    Json,
    /// NAME=value lines, for GITHUB_OUTPUT or a shell
    Env,
}

pub fn build(options: &BuildOptions, session: &Session, ui: &Ui) -> Outcome {
    let built = rke2_build::build(session, options)?;
    ui.recount("Windows build", &built.report, &build_summary(&built, ui.verbose), SCREEN)
}

pub fn plan(options: &BuildOptions, session: &Session, ui: &Ui) -> Outcome {
    ui.answer(&rke2_build::plan(session, options)?, |plan| plan_text(plan, ui.verbose))
}

pub fn version(options: &BuildOptions, format: VersionFormat, session: &Session, ui: &Ui) -> Outcome {
    let identity = rke2_build::identify(session, options)?;
    match format {
        VersionFormat::Text => ui.answer(&identity, identity_text),
        VersionFormat::Json => ui.print_json(&identity),
        VersionFormat::Env if ui.json => Err(Error::new("--format env and --json ask for different things").usage()),
        VersionFormat::Env => ui.print(&variables(&identity)),
    }
}

/// No value needs quoting: the library admits only versions, image names and hex, none of which a shell interprets.
fn variables(identity: &Identity) -> String {
    let Identity { version, commit, dirty, go, runtime_image, data_dir, .. } = identity;
    format!(
        "VERSION={version}\nCOMMIT={commit}\nDIRTY={dirty}\nGO_VERSION={go}\n\
         RUNTIME_IMAGE={runtime_image}\nDATA_DIR={data_dir}"
    )
}

fn identity_text(identity: &Identity) -> String {
    let rows = [
        ("version", Some(&identity.version)),
        ("not a release", identity.dev_reason.as_ref()),
        ("commit", Some(&identity.commit)),
        ("Go", Some(&identity.go)),
        ("runtime image", Some(&identity.runtime_image)),
        ("in its registry", Some(&identity.asked_image).filter(|asked| **asked != identity.runtime_image)),
        ("data folder", Some(&identity.data_dir)),
    ];
    table(rows.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value?.clone()])))
}

/// A plan that is too long for a screen shows only what it fetches.
fn plan_text(plan: &Plan, verbose: bool) -> String {
    let whole = plan_summary(plan);
    if verbose || height(&whole.whole()) <= SCREEN {
        return whole.whole();
    }
    let mut brief = Summary::default();
    let files = plan.downloads.iter().filter_map(|download| download.url.rsplit('/').next());
    brief.list_some("Downloads", &table(files.map(|file| [file.to_owned()])));
    brief.list_some("Images to pull", &table(plan.images.iter().map(|image| [image.clone()])));
    brief.ending = whole.ending;
    brief.abridged(SCREEN)
}

fn plan_summary(plan: &Plan) -> Summary {
    let mut summary = Summary::default();
    let sections = [
        ("Stamps", plan.stamps.iter().map(|(name, value)| format!("{name}={value}")).collect()),
        ("Build tags", Vec::from_iter((!plan.build_tags.is_empty()).then(|| plan.build_tags.join(" ")))),
        ("Downloads", plan.downloads.iter().map(|download| download.url.clone()).collect()),
        ("Images to pull", plan.images.clone()),
        ("Artifacts", plan.artifacts.clone()),
    ];
    for (title, lines) in sections {
        summary.list(title, &table(lines.into_iter().map(|line| [line])));
    }
    summary.ending = format!(
        "{STRONG}Plan{STRONG:#}\n{}{}{}{GOOD}A build would write {}{GOOD:#}, from {} and {}",
        identity_text(&plan.identity),
        overrides(plan),
        needed_image(plan),
        count(plan.artifacts.len(), "file"),
        count(plan.downloads.len(), "download"),
        count(plan.images.len(), "image"),
    );
    summary
}

fn overrides(plan: &Plan) -> String {
    if plan.overrides.is_empty() {
        return String::new();
    }
    format!("  with {} from the environment\n", plan.overrides.join(", "))
}

fn build_summary(Built { report, folder, changed, .. }: &Built, lists_all: bool) -> Summary {
    let plan = &report.plan;
    let mut rows = Vec::new();
    let mut total = 0;
    for name in &plan.artifacts {
        let bytes = folder.join(name).metadata().map_or(0, |file| file.len());
        total += bytes;
        if lists_all || name.ends_with(".exe") || name.contains(".tar") {
            rows.push([name.clone(), format!("{:>10}", size(bytes))]);
        }
    }
    let others = plan.artifacts.len() - rows.len();
    let others = if others > 0 { format!("  and {}\n", count(others, "small file")) } else { String::new() };
    let mut summary = Summary::default();
    summary.list("Files", &(table(rows) + &others));
    summary.ending = format!(
        "{STRONG}Build{STRONG:#}\n{}{}\n{STRONG}On the node{STRONG:#}\n{}\n{GOOD}{}{GOOD:#}: {} in {}",
        identity_text(&plan.identity),
        overrides(plan),
        node_steps(plan),
        if *changed { "Built" } else { "Up to date" },
        size(total),
        folder.display(),
    );
    summary
}

fn node_steps(plan: &Plan) -> String {
    let ending_in = |suffix: &'static str| plan.artifacts.iter().filter(move |name| name.ends_with(suffix));
    let archives: Vec<&String> = ending_in(".tar.zst").collect();
    let Some(exe) = ending_in(".exe").next() else {
        // A drop-in that is copied by hand would keep this image under every later exe.
        return "  Copy the whole folder there and run .\\Install-Rke2Build.ps1 -ImagesOnly\n".into();
    };
    let archive = match archives.as_slice() {
        [] => None,
        [only] => Some((*only).clone()),
        _ => Some("the .tar.zst for its Windows build".into()),
    };
    let copies =
        [(Some(exe.clone()), r"C:\usr\local\bin\rke2.exe"), (archive, r"C:\var\lib\rancher\rke2\agent\images\")];
    format!(
        "  Copy the whole folder there and run .\\Install-Rke2Build.ps1,\n  or stop the service and copy\n{}{}",
        table(copies.into_iter().filter_map(|(file, place)| Some([format!("  {}", file?), format!("to {place}")]))),
        needed_image(plan),
    )
}

/// Empty if the build makes its own runtime image.
fn needed_image(plan: &Plan) -> String {
    if plan.artifacts.iter().any(|name| name.ends_with(".tar.zst")) {
        return String::new();
    }
    format!("  This build makes no image. The node must have, or be able to pull, {}\n", plan.identity.asked_image)
}
