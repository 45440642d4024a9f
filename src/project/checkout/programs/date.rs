//! `date`, and the dates that git prints. Each stands for the commit's time in UTC, so that a build can be repeated.

use super::Options;
use crate::model::recipe::format_date;
use crate::project::checkout::host::{ISO_8601, commit_time};
use crate::project::checkout::reader::Reader;
use crate::project::checkout::unknown::{Known, known, with_dates};

pub(super) fn date(reader: &Reader, arguments: &[String]) -> Known<String> {
    let not_understood = || reader.unknown("this use of `date` is not understood");
    // The value of these options is optional, which `Options` cannot say.
    let (named, others): (Vec<String>, Vec<String>) =
        arguments.iter().cloned().partition(|argument| named_format(argument).is_some());
    let options = Options::parse(reader, "date", &others, "u|utc|universal d|date=")?;
    let format = match (named.as_slice(), options.operands.as_slice()) {
        ([], []) => Some("%a %b %e %H:%M:%S UTC %Y"),
        ([], [format]) => known(format)?.strip_prefix('+'),
        ([option], []) => named_format(option),
        _ => None,
    };
    let format = format.filter(|format| format_date(0, format).is_some() && !format.contains(['{', '}']));
    let format = format.ok_or_else(not_understood)?;
    let Some(moment) = options.value("d") else { return Ok(commit_time(reader, format) + "\n") };
    if with_dates(moment, str::to_owned) == "@%s" {
        return Ok(commit_time(reader, format) + "\n");
    }
    let seconds = known(moment)?.strip_prefix('@').and_then(|seconds| seconds.parse().ok());
    Ok(format_date(seconds.ok_or_else(not_understood)?, format).ok_or_else(not_understood)? + "\n")
}

fn named_format(option: &str) -> Option<&'static str> {
    match option {
        "-I" | "-Idate" | "--iso-8601" | "--iso-8601=date" | "--rfc-3339=date" => Some("%Y-%m-%d"),
        "-Is" | "-Iseconds" | "-uIs" | "-uIseconds" | "--iso-8601=s" | "--iso-8601=seconds" => Some(ISO_8601),
        "--rfc-3339=seconds" => Some("%Y-%m-%d %H:%M:%S%:z"),
        "-R" | "--rfc-email" | "--rfc-2822" => Some("%a, %d %b %Y %H:%M:%S %z"),
        _ => None,
    }
}
