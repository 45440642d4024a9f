//! The lines with which `diff` and `delta` begin.

use std::fmt::Write;

use rke2_build::Upgrade;

use super::{BAD, STRONG, plain};

pub fn lead_in(upgrade: Option<&Upgrade>) -> String {
    let Some(Upgrade { from, to, refusal, upgrades_etcd, added, removed }) = upgrade else { return String::new() };
    let versions = if from == to { format!("Both are {to}") } else { format!("From {from} to {to}") };
    let mut text = format!("{STRONG}{}{STRONG:#}\n", plain(&versions));
    if let Some(refusal) = refusal {
        let _ = writeln!(text, "  {BAD}This step is unsafe:{BAD:#} {}", refusal.cause);
        let _ = writeln!(text, "  {STRONG}hint:{STRONG:#} {}", refusal.fix);
    }
    if *upgrades_etcd {
        text += "  etcd goes from 3.5 to 3.6. Only a snapshot takes a server back.\n";
    }
    for (title, parts) in [("New in the kit", added), ("No longer in the kit", removed)] {
        if !parts.is_empty() {
            let _ = writeln!(text, "  {title}: {}", plain(&parts.join(", ")));
        }
    }
    text + "\n"
}
