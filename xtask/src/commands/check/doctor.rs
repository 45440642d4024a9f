//! `doctor`.

use rke2_build::{DoctorOptions, Session, doctor};

use super::findings::conclude;
use super::plain;
use crate::commands::Outcome;
use crate::ui::{SCREEN, Summary, Ui, table};

pub fn run(options: &DoctorOptions, session: &Session, ui: &Ui) -> Outcome {
    let report = doctor(session, options)?;
    let rows = report.examined.iter().map(|item| [item.subject.to_owned(), plain(&item.detail)]);
    let mut examined = Summary::default();
    examined.list_some("Examined:", &table(rows));
    // The findings say more than a long list of logs.
    let room = if report.findings.is_empty() { SCREEN - 1 } else { SCREEN / 2 };
    let overview = if ui.verbose { examined.whole() } else { examined.fitted(room) };
    conclude(ui, &report, &report.findings, &format!("{}\n", overview.trim_end()))
}
