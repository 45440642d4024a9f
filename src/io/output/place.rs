//! Getting an output folder for this run alone.

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::base::error::{Context, bail};
use crate::base::event::Reporter;
use crate::base::files;

/// A locked folder to write into.
pub(crate) struct Place {
    pub folder: PathBuf,
    /// The name that the folder gets once it is whole, if it has a hidden one until then.
    final_name: Option<PathBuf>,
    _lock: File,
}

impl Place {
    /// The folder itself, made if need be.
    pub fn at(folder: &Path, report: &Reporter) -> Result<Self> {
        fs_err::create_dir_all(folder)?;
        let lock = fs_err::File::open(folder)?.into_parts().0;
        wait_for(&lock, folder, report)?;
        Ok(Self { folder: folder.to_owned(), final_name: None, _lock: lock })
    }

    /// The folder itself if it exists, and otherwise an empty one beside it.
    pub fn at_or_beside(folder: &Path, report: &Reporter) -> Result<Self> {
        if folder.is_file() {
            bail!("{} is a file", folder.display(); "name a new or empty folder");
        }
        if !folder.exists() || hidden_name(folder).exists() {
            let place = Self::beside(folder, report)?;
            // The run that this one waited for may have made the folder.
            if !folder.exists() {
                return Ok(place);
            }
        }
        Self::at(folder, report)
    }

    /// An empty, hidden folder beside `name`, whether or not something has that name already.
    pub fn beside(name: &Path, report: &Reporter) -> Result<Self> {
        let hidden = hidden_name(name);
        loop {
            fs_err::create_dir_all(&hidden)?;
            let lock = match fs_err::File::open(&hidden) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                opened => opened?.into_parts().0,
            };
            wait_for(&lock, name, report)?;
            // The run that held the lock may have renamed or removed the folder.
            if !files::is_at(&lock, &hidden) {
                continue;
            }
            if fs_err::read_dir(&hidden)?.next().is_none() {
                return Ok(Self { folder: hidden, final_name: Some(name.to_owned()), _lock: lock });
            }
            fs_err::remove_dir_all(&hidden)?;
        }
    }

    /// The folder as its user knows it.
    pub fn name(&self) -> &Path {
        self.final_name.as_deref().unwrap_or(&self.folder)
    }

    /// Gives a hidden folder its name.
    pub fn reveal(&mut self) -> Result<()> {
        if let Some(name) = &self.final_name {
            fs_err::rename(&self.folder, name).context(|| format!("cannot write {}", name.display()))?;
            self.folder = name.clone();
            self.final_name = None;
        }
        Ok(())
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        if self.final_name.is_some() {
            let _ = std::fs::remove_dir_all(&self.folder);
        }
    }
}

/// The name is fixed, so that the next run clears what a killed one left, and is one that nobody else would choose.
fn hidden_name(name: &Path) -> PathBuf {
    name.with_file_name(format!(".{}.rke2-xtask-partial", name.file_name().unwrap_or_default().display()))
}

fn wait_for(lock: &File, folder: &Path, report: &Reporter) -> Result<()> {
    files::lock_or_wait(lock, report, format!("another run to finish with {}", folder.display()))
}
