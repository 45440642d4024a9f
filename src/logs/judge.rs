//! Which faults one node's logs show, and which of those are over.

use std::collections::BTreeMap;

use super::entries::{Layouts, Log};
use super::signs::{InALoop, Origin, Sign, Signs};
use super::system::{COLLECT, RUN_BY_HAND, System};
use super::timeline::{Passage, Timeline, latest, loop_start};
use crate::node::faults::Faults;
use crate::node::{Finding, Severity, code};

const SILENT_RESTARTS: &str = "https://github.com/rancher/rke2/issues/4693";

pub(super) struct LogJudge<'a> {
    pub timeline: Timeline<'a>,
    pub system: Option<System>,
    pub signs: &'a Signs,
    pub faults: &'a Faults,
    pub layouts: &'a Layouts,
}

/// The findings so far, and the words that they explain.
#[derive(Default)]
struct Explanations {
    findings: Vec<Finding>,
    /// Maps a log and the start of a span in it to the span's end.
    explained: BTreeMap<(*const Log, usize), usize>,
}

impl Explanations {
    fn has_error(&self) -> bool {
        self.findings.iter().any(Finding::is_error)
    }

    fn explain(&mut self, place: &Passage) {
        let span = place.entry.message_around(place.span.clone());
        self.explained.insert((place.log, span.start), span.end);
    }

    fn is_explained(&self, place: &Passage) -> bool {
        let log: *const Log = place.log;
        let nearest = self.explained.range((log, 0)..(log, place.span.end)).next_back();
        nearest.is_some_and(|(_, end)| *end > place.span.start)
    }
}

impl<'a> LogJudge<'a> {
    pub fn findings(&self) -> Vec<Finding> {
        let starts = self.timeline.find(&self.signs.start);
        let restarts = self.restart_loop(&starts);
        let restarts = restarts.as_ref();
        // What came before this start is history.
        let start = restarts.or(latest(&starts));

        let mut verdict = Explanations::default();
        for place in self.timeline.find(&self.signs.harmless) {
            verdict.explain(&place);
        }
        let signs = self.signs.all.iter().filter(|sign| sign.only_on.is_none() || sign.only_on == self.system);
        let (last_resorts, signs): (Vec<_>, Vec<_>) = signs.partition(|sign| sign.last_resort);
        for sign in signs {
            self.look_for(sign, start, &mut verdict);
        }
        self.quote_fatal_lines(start, &mut verdict);
        for sign in last_resorts {
            if !verdict.has_error() {
                self.look_for(sign, start, &mut verdict);
            }
        }
        if let Some(place) = restarts.filter(|first| !verdict.has_error() && !self.got_to("kubelet", first)) {
            let cause = "the agent starts again and again, and does not log why it ends";
            let fix = RUN_BY_HAND.on(self.system);
            verdict.findings.push(code::LOG_PROGRAM_EXITS.at(place.file, cause).fix(fix).source(SILENT_RESTARTS));
        }
        if let Some(file) = self.timeline.files.first().filter(|_| verdict.findings.is_empty()) {
            let cause = "no fatal line was found, and none of the faults that are known here";
            let fix = format!("if the node fails all the same, or lines are cut short, {}", COLLECT.on(self.system));
            verdict.findings.push(code::LOG_UNEXPLAINED.at(&file.path, cause).fix(fix));
        }
        verdict.findings
    }

    /// The system restarts a failed agent, so a log can end in a start that proves nothing. A stop on request is no failure.
    fn restart_loop(&self, starts: &[Passage<'a>]) -> Option<Passage<'a>> {
        let stops = self.timeline.find(&self.signs.stop);
        let (_, starts) = split_at_start(starts.to_vec(), latest(&stops));
        let (first, last) = (loop_start(&starts)?, latest(&starts)?);
        if self.got_to("up", last) || last.entry.time.is_none() { None } else { Some(first.clone()) }
    }

    /// Whether this kind of progress is logged after `place`.
    fn got_to(&self, kind: &str, place: &Passage) -> bool {
        self.latest_progress(kind).is_some_and(|progress| place.is_before(&progress))
    }

    fn is_still_looping(&self, places: &[Passage]) -> bool {
        loop_start(places).is_some() && latest(places).is_some_and(|last| !self.timeline.is_long_past(last))
    }

    fn latest_progress(&self, kind: &str) -> Option<Passage<'a>> {
        latest(&self.timeline.find(self.signs.progress.get(kind)?)).cloned()
    }

    fn look_for(&self, sign: &Sign, start: Option<&Passage>, verdict: &mut Explanations) {
        let mut by_subject: BTreeMap<String, Vec<Passage>> = BTreeMap::new();
        for place in self.timeline.find(&sign.pattern) {
            if verdict.is_explained(&place) {
                continue;
            }
            verdict.explain(&place);
            by_subject.entry(sign.pattern.subject(place.text())).or_default().push(place);
        }
        if by_subject.is_empty() {
            return;
        }
        let progress = sign.over.as_ref().and_then(|over| self.latest_progress(over));
        let cures = self.cures(sign);
        for (subject, places) in by_subject {
            let cure = cures.get(&subject).and_then(|cures| latest(cures));
            let cause = sign.cause.replace("$1", &self.layouts.secrets.remove_from(&subject));
            let (old, current) = split_at_start(places, start);
            let is_fault = match sign.in_a_loop {
                Some(_) if self.is_still_looping(&current) => true,
                Some(InALoop::Only) => continue,
                _ => latest(&current).is_some_and(|last| !self.is_over(sign, last, [progress.as_ref(), cure])),
            };
            match latest(&current).or(latest(&old)) {
                Some(last) if is_fault => verdict.findings.push(self.fault(sign, &cause, last, current.len())),
                Some(last) if !sign.last_resort => {
                    verdict.findings.push(self.history(&cause, last, current.is_empty()))
                }
                _ => {}
            }
        }
    }

    /// The entries that end the sign's faults, by their subject.
    fn cures(&self, sign: &Sign) -> BTreeMap<String, Vec<Passage<'a>>> {
        let mut cures: BTreeMap<String, Vec<Passage>> = BTreeMap::new();
        let Some(cure) = &sign.cure else { return cures };
        for place in self.timeline.find(cure) {
            cures.entry(cure.subject(place.text())).or_default().push(place);
        }
        cures
    }

    fn is_over(&self, sign: &Sign, last: &Passage, ends: [Option<&Passage>; 2]) -> bool {
        ends.into_iter().flatten().any(|end| last.is_before(end)) || (sign.repeats && self.timeline.is_long_past(last))
    }

    fn fault(&self, sign: &Sign, cause: &str, last: &Passage, count: usize) -> Finding {
        let mut cause = cause.to_owned();
        if count > 1 {
            cause += &format!(" (logged {count} times)");
        }
        if sign.quote {
            cause += &format!("; from {}: {}", name_of(last), self.layouts.quote(last.entry, last.span.start));
        }
        let mut finding = sign.code.at(last.file, cause);
        if let Some(fix) = &sign.fix {
            finding = finding.fix(fix.on(self.system));
        }
        if sign.warning {
            finding = finding.severity(Severity::Warning);
        }
        match &sign.origin {
            Origin::Fault(fault) => self.faults.explain(finding, *fault),
            Origin::Source(link) => finding.source(link),
        }
    }

    fn history(&self, cause: &str, place: &Passage, is_before_start: bool) -> Finding {
        if !is_before_start {
            return code::LOG_HISTORY.at(place.file, format!("before the node got further: {cause}"));
        }
        let finding = code::LOG_HISTORY.at(place.file, format!("before the agent's latest start: {cause}"));
        if self.got_to("kubelet", place) {
            return finding;
        }
        finding.fix("collect the logs again in a few minutes, because they do not show that the kubelet has run since")
    }

    fn quote_fatal_lines(&self, start: Option<&Passage>, verdict: &mut Explanations) {
        let mut places = Vec::new();
        for (file, log) in self.timeline.logs() {
            let fatal = log.entries.iter().filter(|entry| entry.is_fatal);
            places.extend(fatal.map(|entry| Passage { file, log, entry, span: entry.span.clone() }));
        }
        places.retain(|place| !verdict.is_explained(place));
        let (old, current) = split_at_start(places, start);
        let quote = |place: &Passage| self.layouts.quote(place.entry, place.span.start);
        if let Some(last) = latest(&old) {
            verdict.findings.push(self.history(&format!("a fatal line said: {}", quote(last)), last, true));
        }
        // A loop repeats one line with other numbers in it. The latest stands for the rest.
        let mut by_words = BTreeMap::new();
        for place in &current {
            let words: Vec<u8> = place.text().iter().copied().filter(|byte| !byte.is_ascii_digit()).collect();
            by_words.insert(words, place);
        }
        for place in by_words.into_values() {
            let cause = format!("a fatal line in {} is not known here: {}", name_of(place), quote(place));
            let finding = code::LOG_UNEXPLAINED.at(place.file, cause).severity(Severity::Error);
            verdict.findings.push(finding.fix("read the lines before it, and search RKE2's issues for its words"));
        }
    }
}

/// The places before `start`, and the rest.
fn split_at_start<'a>(places: Vec<Passage<'a>>, start: Option<&Passage>) -> (Vec<Passage<'a>>, Vec<Passage<'a>>) {
    places.into_iter().partition(|place| start.is_some_and(|start| place.is_before(start)))
}

fn name_of<'a>(place: &Passage<'a>) -> &'a str {
    place.log.part.as_deref().unwrap_or("the log")
}
