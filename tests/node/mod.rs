//! The node's side: the installer and the sample agent.

mod agent;
mod builds;
mod health;
mod install;
mod kits;
mod logs;
mod machine;
mod patches;
mod rancher;
mod records;
mod recovery;
mod releases;
mod rights;
mod wine;

#[track_caller]
fn assert_mentions(text: &str, expected: &str) {
    assert!(text.contains(expected), "expected {expected:?} in:\n{text}");
}
