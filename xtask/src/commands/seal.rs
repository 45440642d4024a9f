//! `seal`.

use rke2_build::{SealOptions, Sealed, Session, count};

use super::Outcome;
use crate::ui::{GOOD, Summary, Ui, size, table};

pub fn run(options: &SealOptions, session: &Session, ui: &Ui) -> Outcome {
    ui.summary(&rke2_build::seal(session, options)?, |sealed| ui.fit(&sealed_summary(sealed)))
}

fn sealed_summary(sealed: &Sealed) -> Summary {
    let done = if sealed.signed { "Listed and signed" } else { "Listed" };
    let files = sealed.files.iter().map(|file| [file.name.clone(), format!("{:>10}", size(file.size))]);
    let mut summary = Summary::default();
    summary.list_some("Files", &table(files));
    summary.ending =
        format!("{GOOD}{done} in {}{GOOD:#}: {}", sealed.path.display(), count(sealed.files.len(), "file"));
    summary
}
