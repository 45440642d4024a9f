//! Can a node open this file and read it to its end?

use crate::folder::Entry;
use crate::images::scan::{Damage, Scan};
use crate::io::archive::Format;
use crate::io::file_kind::FileKind;
use crate::io::slices;
use crate::model::node::ZSTD_WINDOW_LOG;
use crate::node::code;
use crate::node::finding::{Finding, Findings};

pub(super) fn check(entry: &Entry, scan: &Scan, findings: &mut Findings) {
    if scan.window > 1 << ZSTD_WINDOW_LOG {
        let window = scan.window.div_ceil(1 << 20);
        let cause = format!("a frame declares a window of {window} MiB, and a node decodes at most 32 MiB");
        findings.add(code::ZSTD_WINDOW.of(entry, cause));
    }
    if entry.is_sliced() {
        let fix = format!("for a node, join them: {}", slices::join_command(&entry.name));
        findings.add(
            code::ARCHIVE_SLICED.of(entry, "it is cut into slices, which `push` reads and a node does not").fix(fix),
        );
    }
    let is_tar = !matches!(scan.damage, Some(Damage::NotTar(_)));
    if is_tar && entry.kind != FileKind::Layout {
        findings.extend(check_name(entry, scan.format));
    }
    let code = match &scan.damage {
        None => return,
        // Beyond this, our own decoder gives up too.
        Some(Damage::Corrupt(_)) if scan.window > 1 << 27 => return,
        Some(Damage::NotTar(_)) if Format::of_name(&entry.name).is_none() => {
            return findings.extend(check_name(entry, scan.format));
        }
        Some(Damage::NotTar(_)) => code::NOT_AN_ARCHIVE,
        Some(Damage::Truncated(_)) => code::ARCHIVE_TRUNCATED,
        Some(Damage::Corrupt(_)) => code::ARCHIVE_CORRUPT,
        Some(Damage::OverLimit(_)) => code::OVER_LIMIT,
    };
    findings.extend(scan.damage.as_ref().map(|damage| code.of(entry, damage.cause())));
}

fn check_name(entry: &Entry, content: Format) -> Option<Finding> {
    let ignored = match Format::of_name(&entry.name) {
        None => "a node passes over a file with this suffix",
        Some(_) if entry.name.starts_with('.') => "a node passes over a name that starts with a dot",
        Some(suffix) if suffix != content => {
            let cause = format!(
                "a node goes by the suffix, whose compression is {}, but the file's is {}",
                suffix.name(),
                content.name()
            );
            return Some(code::WRONG_SUFFIX.of(entry, cause));
        }
        Some(_) if has_capital_suffix(&entry.name) => "containerd's import passes over a suffix with capital letters",
        Some(_) => return None,
    };
    Some(code::ARCHIVE_IGNORED.of(entry, ignored))
}

/// The loader of the runtime image ignores case, but the import does not.
fn has_capital_suffix(name: &str) -> bool {
    Format::of_name(&name.replace(char::is_uppercase, "_")).is_none()
}
