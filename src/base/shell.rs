//! Names in the commands that we print, so that those can be pasted.

use std::ffi::OsStr;

/// A name or path as one word of a POSIX shell. It is bare where that is safe.
pub fn quoted(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref().to_string_lossy();
    if !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-+=:,./@%".contains(c)) {
        return word.into_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// Like [`quoted`], for a path that a program must not take for an option.
pub fn quoted_path(path: impl AsRef<OsStr>) -> String {
    let start = if path.as_ref().as_encoded_bytes().starts_with(b"-") { "./" } else { "" };
    format!("{start}{}", quoted(path))
}

#[cfg(test)]
mod tests {
    use super::{quoted, quoted_path};

    #[test]
    fn a_shell_gives_each_word_back() {
        for word in ["", "a b", "it's", "$(date) `date` $HOME", "a;b&c|d>e", "*", "~", "#", "a\nb", "\\", "{a,b}", "ü!"]
        {
            let script = format!("printf '[%s]' {}", quoted(word));
            let output = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
            assert_eq!(String::from_utf8(output.stdout).unwrap(), format!("[{word}]"));
        }
        assert_eq!(quoted("reg.example:5000/app:v1.2+3"), "reg.example:5000/app:v1.2+3");
        assert_eq!(quoted_path("-old kit"), "./'-old kit'");
    }
}
