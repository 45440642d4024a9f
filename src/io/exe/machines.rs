//! Which machines a Linux program runs on.

use std::path::Path;

use object::elf::{EM_AARCH64, EM_X86_64, FileHeader64};
use object::read::elf::FileHeader;
use object::{LittleEndian as LE, ReadCache};

use crate::Result;
use crate::base::error::Context;

/// Such as `Linux on amd64 with glibc 2.34 or later`.
pub(crate) fn machines_for(program: &Path) -> Result<String> {
    let file = ReadCache::new(fs_err::File::open(program)?);
    describe(&file).context(|| format!("{} is not a Linux program for amd64 or arm64", program.display()))
}

fn describe(file: &ReadCache<fs_err::File>) -> Option<String> {
    let header = FileHeader64::<LE>::parse(file).ok()?;
    let architecture = match header.e_machine(LE) {
        EM_X86_64 => "amd64",
        EM_AARCH64 => "arm64",
        _ => return None,
    };
    let sections = header.sections(LE, file).ok()?;
    let mut glibc_minor = None;
    if let Some((libraries, names)) = sections.gnu_verneed(LE, file).ok()? {
        let names = sections.strings(LE, file, names).ok()?;
        for version in libraries.flatten().flat_map(|(_, versions)| versions.flatten()) {
            let name = String::from_utf8_lossy(version.name(LE, names).ok()?);
            let minor = name.strip_prefix("GLIBC_2.").and_then(|rest| rest.split('.').next()?.parse::<u32>().ok());
            glibc_minor = glibc_minor.max(minor);
        }
    }
    Some(match glibc_minor {
        Some(minor) => format!("Linux on {architecture} with glibc 2.{minor} or later"),
        None => format!("any Linux on {architecture}"),
    })
}
