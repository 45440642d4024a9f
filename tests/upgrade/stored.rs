//! Deltas that users have stored. If one of these fails, a site fails too: a model or an encoder gives other bytes.
//!
//! A delta holds the digest of each file that it makes, and `apply` checks those.

use super::prose;
use crate::support::{Sandbox, names_in};

fn with_old() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("old/text", prose("stored", 4_400_000));
    sandbox.write("old/program", include_bytes!("stored/program"));
    sandbox
}

/// The first release made it. NEW has an archive of that release in each compression, at each level.
#[test]
fn a_delta_of_format_1_still_applies() {
    let sandbox = with_old();
    sandbox.write("d", include_bytes!("stored/format-1.delta"));
    sandbox.tool("inspect d").succeeds().says(&["Format 1", "zstd-sys"]);
    sandbox.tool("apply old d --out new").succeeds().never_says(&["other bytes"]);
    assert_eq!(names_in(&sandbox.path("new")).iter().filter(|name| !name.ends_with(".sha256")).count(), 6);
}

/// NEW has the start of the text as each modelled compressor writes it, and the program with other debug data.
/// `objcopy` made both programs from that text.
#[test]
fn a_delta_of_format_2_still_applies() {
    let sandbox = with_old();
    sandbox.write("d", include_bytes!("stored/format-2.delta"));
    let facts = sandbox.tool("inspect d").json();
    assert_eq!(facts["delta_format"], 2);
    assert!(facts["makes"].as_array().unwrap().iter().all(|file| file["method"] == "patched"));
    sandbox.tool("apply old d --out new").succeeds().never_says(&["other bytes"]);
    assert_eq!(names_in(&sandbox.path("new")).len(), 30);
}
