//! The node's installer, which is written as several files and shipped as one.

use crate::base::secret;

macro_rules! embed {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../../scripts/installer/", $name, ".ps1"))),)*] };
}

const MAIN: &str = include_str!("../../scripts/Install-Rke2Build.ps1");
const PARTS: &[(&str, &str)] = embed![
    "files" "build" "exe" "settings" "rights" "service" "runtime" "server" "secrets" "logs" "health" "records" "target"
    "plan" "changes" "jobs"
];

/// `Install-Rke2Build.ps1`, with each part in place of the line that loads it.
pub(crate) fn script() -> Vec<u8> {
    let patterns = format!("@'\n{}'@", secret::PATTERNS);
    let mut script =
        MAIN.replace(r#"[IO.File]::ReadAllText("$PSScriptRoot/installer/secret-patterns.txt")"#, &patterns);
    for (name, text) in PARTS {
        script = script.replace(&format!(". \"$PSScriptRoot/installer/{name}.ps1\""), text);
    }
    script.into_bytes()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_shipped_script_holds_every_part_and_loads_none() {
        let script = String::from_utf8(super::script()).unwrap();
        assert!(!script.contains("$PSScriptRoot/"));
        for part in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/installer")).unwrap() {
            let path = part.unwrap().path();
            assert!(script.contains(&std::fs::read_to_string(&path).unwrap()), "{} is left out", path.display());
        }
    }
}
