//! Letting the disk work while a large file is still being made, so that the last sync has little to wait for.

use std::fs::File;
use std::io::{self, Write};
use std::num::NonZero;

use rustix::fs::{Advice, fadvise};

const STEP: u64 = 8 << 20;

pub(super) struct EarlyWriteback<'a> {
    file: &'a File,
    written: u64,
    advised: u64,
}

impl<'a> EarlyWriteback<'a> {
    pub fn new(file: &'a File) -> Self {
        Self { file, written: 0, advised: 0 }
    }
}

impl Write for EarlyWriteback<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.file.write(bytes)?;
        self.written += count as u64;
        if self.written - self.advised >= STEP {
            // For pages that are still dirty, Linux takes this as the cue to write them. It is only advice.
            let _ = fadvise(self.file, self.advised, NonZero::new(self.written - self.advised), Advice::DontNeed);
            self.advised = self.written;
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
