//! A node's operating system, and advice that fits it.

use serde::Deserialize;

#[derive(Deserialize, Clone, Copy, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub(super) enum System {
    Linux,
    Windows,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum Advice<Text = String> {
    Same(Text),
    BySystem { linux: Text, windows: Text },
}

pub(super) const COLLECT: Advice<&str> = Advice::BySystem {
    linux: "save the journal with `journalctl -u rke2-server -u rke2-agent > rke2.log`, and add agent/logs/kubelet.log \
            and agent/containerd/containerd.log from the data folder",
    windows: r"collect the logs on the node with `.\Install-Rke2Build.ps1 -CollectLogs`",
};

pub(super) const RUN_BY_HAND: Advice<&str> = Advice::BySystem {
    linux: "look in `journalctl -k` for the out-of-memory killer, or stop the service and run its command in a terminal",
    windows: "stop the service and run `rke2.exe agent` in a console, which shows more",
};

impl<Text: AsRef<str>> Advice<Text> {
    /// Both, if the logs do not show the system.
    pub fn on(&self, system: Option<System>) -> String {
        match (self, system) {
            (Self::Same(text), _)
            | (Self::BySystem { linux: text, .. }, Some(System::Linux))
            | (Self::BySystem { windows: text, .. }, Some(System::Windows)) => text.as_ref().to_owned(),
            (Self::BySystem { linux, windows }, None) => {
                format!("on Linux, {}\non Windows, {}", linux.as_ref(), windows.as_ref())
            }
        }
    }
}
