//! The journal and syslog of a Linux node, in the forms that `journalctl` and rsyslog write.

use regex::Regex;
use serde_json::Value;

use super::moment::{DATED, Moment, SYSLOG};
use crate::Result;

/// The messages of RKE2, its programs and its units. Other programs' faults are not the node's.
pub(super) struct Journal {
    /// The last that it names, since a machine may get its name after it has booted.
    pub host: Option<String>,
    pub records: Vec<Record>,
}

#[derive(Default)]
pub(super) struct Record {
    pub time: Option<Moment>,
    host: Option<String>,
    program: String,
    pub message: String,
}

pub(super) struct JournalForms {
    /// What the `short` forms and syslog put before a message.
    prefix: Regex,
    /// A field of the forms `export` and `verbose`.
    field: Regex,
    time: Regex,
}

impl JournalForms {
    pub fn new() -> Result<Self> {
        let stamps = [
            // The month is in the user's language.
            r"[^ ]{1,16} +[0-9]{1,2} [0-9]{2}:[0-9]{2}:[0-9]{2}[.0-9]*",
            r"[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:.]{8,18}(?:Z|[+-][0-9:]{4,5})",
            r"[^ ]{1,16} [0-9]{4}-[0-9]{2}-[0-9]{2} [0-9:]{8} [A-Z0-9+-]{1,6}",
            r"\[ *[0-9]+\.[0-9]{6}[ <>0-9.*]*\]|[0-9]{10}\.[0-9]{6}",
        ];
        let sender = r"(?:(?<host>[A-Za-z0-9][A-Za-z0-9._-]*) )?(?<program>[^ \[\]:=\x22]+)(?<pid>\[[0-9]+\])?:(?: |$)";
        Ok(Self {
            prefix: Regex::new(&format!("^(?<stamp>{}) {sender}", stamps.join("|")))?,
            field: Regex::new("^(?: {4})?(_{0,2}[A-Z][A-Z0-9_]*)=")?,
            time: Regex::new(&format!("{DATED}|{SYSLOG}"))?,
        })
    }

    /// Nothing if the text is no journal.
    pub fn read(&self, text: &str) -> Option<Journal> {
        let mut records =
            json_records(text).or_else(|| self.field_records(text)).or_else(|| self.line_records(text))?;
        // RKE2 may run under any name.
        if records.iter().any(Record::is_of_rke2) {
            records.retain(Record::is_of_rke2);
        }
        Some(Journal { host: records.iter().rev().find_map(|record| record.host.clone()), records })
    }

    fn line_records(&self, text: &str) -> Option<Vec<Record>> {
        let (mut records, mut has_pid) = (Vec::<Record>::new(), false);
        for line in text.lines() {
            match self.prefix.captures(line) {
                Some(prefix) => {
                    has_pid |= prefix.name("pid").is_some() || prefix["program"].starts_with("rke2");
                    records.push(Record {
                        time: self.time.find(&prefix["stamp"]).and_then(|time| Moment::parse(time.as_str())),
                        host: prefix.name("host").map(|host| host.as_str().to_owned()),
                        program: prefix["program"].to_owned(),
                        message: line[prefix.get_match().end()..].to_owned(),
                    });
                }
                // These are the journal's own remarks.
                None if line.starts_with("-- ") || line.starts_with('░') => {}
                None => match records.last_mut() {
                    Some(record) => record.message.extend(["\n", line]),
                    None => records.push(Record { program: "rke2".into(), message: line.into(), ..Record::default() }),
                },
            }
        }
        has_pid.then_some(records)
    }

    fn field_records(&self, text: &str) -> Option<Vec<Record>> {
        if !text.starts_with("__CURSOR=") && !text.contains("\n    _TRANSPORT=") {
            return None;
        }
        let (mut records, mut record, mut key) = (Vec::new(), Record::default(), "");
        for line in text.lines() {
            if let Some(field) = self.field.captures(line) {
                key = field.extract::<1>().1[0];
                record.set(key, &line[field.get_match().end()..]);
            } else if !line.starts_with(' ') {
                records.push(std::mem::take(&mut record));
            } else if key == "MESSAGE" {
                record.message.extend(["\n", line]);
            }
        }
        records.push(record);
        Some(records)
    }
}

/// The journal's own time is left out, because here it is in UTC, and the other logs' times are local.
fn json_records(text: &str) -> Option<Vec<Record>> {
    let mut records = Vec::new();
    for object in serde_json::Deserializer::from_str(text).into_iter::<Value>() {
        // A copy may be cut short.
        let Ok(Value::Object(fields)) = object else { break };
        if !fields.contains_key("MESSAGE") {
            return None;
        }
        let mut record = Record::default();
        for (key, value) in fields {
            match value {
                Value::String(text) => record.set(&key, &text),
                // A message with colours in it is a list of bytes.
                other => record
                    .set(&key, &String::from_utf8_lossy(&serde_json::from_value::<Vec<u8>>(other).unwrap_or_default())),
            }
        }
        records.push(record);
    }
    (!records.is_empty()).then_some(records)
}

impl Record {
    fn set(&mut self, key: &str, value: &str) {
        match key {
            "MESSAGE" => self.message = value.to_owned(),
            "SYSLOG_IDENTIFIER" => self.program = value.to_owned(),
            "_HOSTNAME" => self.host = Some(value.to_owned()),
            _ => {}
        }
    }

    fn is_of_rke2(&self) -> bool {
        self.program.contains("rke2")
            || self.program == "kubelet"
            || ["rke2-server", "rke2-agent", "Rancher Kubernetes Engine"].iter().any(|unit| self.message.contains(unit))
    }
}
