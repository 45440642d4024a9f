//! `doctor`.

use rke2_build::{DoctorOptions, Session, doctor};

use super::findings::conclude;
use super::plain;
use crate::commands::Outcome;
use crate::ui::{Ui, table};

pub fn run(options: &DoctorOptions, session: &Session, ui: &Ui) -> Outcome {
    let report = doctor(session, options)?;
    let rows = report.examined.iter().map(|item| [item.subject.to_owned(), plain(&item.detail)]);
    conclude(ui, &report, &report.findings, &format!("Examined:\n{}", table(rows)))
}
