//! `seal`.

use rke2_build::{SealOptions, Sealed, Session};

use super::Outcome;
use crate::ui::{GOOD, Ui, size, table};

pub fn run(options: &SealOptions, session: &Session, ui: &Ui) -> Outcome {
    ui.summary(&rke2_build::seal(session, options)?, sealed_text)
}

fn sealed_text(sealed: &Sealed) -> String {
    let done = if sealed.signed { "Listed and signed" } else { "Listed" };
    let files = sealed.files.iter().map(|file| [file.name.clone(), format!("{:>10}", size(file.size))]);
    format!("{GOOD}{done} in {}{GOOD:#}\n{}", sealed.path.display(), table(files))
}
