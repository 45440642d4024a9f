//! Reading log files, folders of them, and the file that the installer's `-CollectLogs` writes.

use std::collections::BTreeMap;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use super::entries::{Layouts, Log};
use super::system::COLLECT;
use crate::Result;
use crate::base::error::{Context, bail};
use crate::base::files::{decode_text, read_limited};
use crate::io::archive::decompress;
use crate::io::file_kind::peek;

/// For all files together, because they are held in memory.
const SIZE_LIMIT: u64 = 256 << 20;
const LINE_LIMIT: usize = 2_000_000;
const COLLECTED: &str = "rke2-xtask node logs, format ";
const XZ_MAGIC: &[u8] = b"\xfd7zXZ\0";

pub(super) struct LogFile {
    pub path: PathBuf,
    /// The `key: value` lines of a collected file's versions. The first of each key counts.
    pub versions: BTreeMap<String, String>,
    pub logs: Vec<Log>,
}

#[derive(Default)]
pub(super) struct GivenLogs {
    pub files: Vec<LogFile>,
    /// Files in a folder that are not text.
    pub passed_over: Vec<PathBuf>,
    bytes_read: u64,
    lines_read: usize,
    has_text: bool,
}

impl GivenLogs {
    pub fn read(paths: &[&Path], layouts: &Layouts) -> Result<Self> {
        let mut input = Self::default();
        for path in paths {
            let read = if path.is_dir() { input.read_folder(path, layouts) } else { input.read_file(path, layouts) };
            read.context(|| format!("cannot read {}", path.display()))?;
        }
        if !input.has_text {
            bail!("the log is empty, so its export may have failed"; "{}", COLLECT.on(None));
        }
        Ok(input)
    }

    fn read_file(&mut self, path: &Path, layouts: &Layouts) -> Result<()> {
        let fix = format!("unpack it if it is an archive of logs; otherwise,\n{}", COLLECT.on(None));
        let text = decode_text(&self.bytes_of(path)?).map_err(|error| error.hint(fix))?;
        self.add(path, &text, layouts)
    }

    fn read_folder(&mut self, folder: &Path, layouts: &Layouts) -> Result<()> {
        let before = self.files.len();
        for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
            let path = entry?.into_path();
            if !path.is_file() {
                continue;
            }
            match decode_text(&self.bytes_of(&path).context(|| path.display().to_string())?) {
                Ok(text) => self.add(&path, &text, layouts)?,
                Err(error) if path.extension().is_some_and(|suffix| suffix == "log" || suffix == "txt") => {
                    return Err(error
                        .context(path.display())
                        .hint("remove the file's damaged part, or move the file away"));
                }
                Err(_) => self.passed_over.push(path),
            }
        }
        if self.files.len() == before {
            bail!("it holds no text file"; "{}", COLLECT.on(None));
        }
        Ok(())
    }

    fn add(&mut self, path: &Path, text: &str, layouts: &Layouts) -> Result<()> {
        let text = text.replace('\r', "\n");
        self.lines_read += text.lines().count();
        self.has_text |= !text.trim().is_empty();
        if self.lines_read > LINE_LIMIT {
            bail!("the logs have more than {LINE_LIMIT} lines"; "name fewer or shorter files");
        }
        self.files.push(LogFile::parse(path, &text, layouts)?);
        Ok(())
    }

    /// Rotated logs are compressed.
    fn bytes_of(&mut self, path: &Path) -> Result<Vec<u8>> {
        let (head, file) = peek(std::fs::File::open(path)?)?;
        let content = match head.starts_with(XZ_MAGIC) {
            true => {
                Box::new(lzma_rust2::XzReader::new_mem_limit(BufReader::new(file), true, (SIZE_LIMIT >> 10) as u32))
            }
            false => decompress(file)?.1,
        };
        // A binary journal beside the logs can be gigabytes long. Its start is enough to refuse it.
        let (head, content) = peek(content)?;
        if decode_text(&head).is_err() {
            return Ok(head);
        }
        let bytes = read_limited(content.take(SIZE_LIMIT + 1 - self.bytes_read), SIZE_LIMIT + 1)?;
        self.bytes_read += bytes.len() as u64;
        if self.bytes_read > SIZE_LIMIT {
            bail!("the logs are larger than {} MiB", SIZE_LIMIT >> 20; "name fewer or shorter files");
        }
        Ok(bytes)
    }
}

impl LogFile {
    fn parse(path: &Path, text: &str, layouts: &Layouts) -> Result<Self> {
        let mut file = Self { path: path.to_owned(), versions: BTreeMap::new(), logs: Vec::new() };
        let Some(collected) = text.trim_start().strip_prefix(COLLECTED) else {
            file.logs.push(layouts.read(text, None));
            return Ok(file);
        };
        let format = collected.lines().next().unwrap_or_default().trim();
        if format != "1" {
            bail!("it is in format {format}, and only format 1 is known"; "use a newer rke2-xtask");
        }
        for part in collected.split("\n==> ") {
            let Some((title, body)) = part.split_once(" <==") else { continue };
            if let Some(name) = title.strip_prefix("log: ") {
                file.logs.push(layouts.read(body, name.rsplit(['/', '\\']).next()));
            } else if title == "versions" {
                for (key, value) in body.lines().filter_map(|line| line.split_once(": ")) {
                    file.versions.entry(key.to_owned()).or_insert(value.trim().to_owned());
                }
            }
        }
        Ok(file)
    }

    /// A collected file and a journal name it.
    pub fn node(&self) -> Option<&str> {
        self.version("node").or_else(|| self.logs.first()?.host.as_deref())
    }

    pub fn version(&self, key: &str) -> Option<&str> {
        self.versions.get(key).map(String::as_str)
    }
}
