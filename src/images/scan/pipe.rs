//! Handing a stream from one thread to another.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};

use crate::base::files::BUFFER;
use crate::base::parallel;

/// How many buffers the producer may be ahead.
const LEAD: usize = 8;

/// Runs `produce` on a thread of its own, while `consume` reads what it feeds in.
pub(super) fn relay<A: Send, B>(produce: impl FnOnce(Feed) -> A + Send, consume: impl FnOnce(Pipe) -> B) -> (A, B) {
    let (filled, incoming) = sync_channel(LEAD);
    let (emptied, spare) = channel();
    parallel::both(
        move || produce(Feed { filled, spare }),
        move || consume(Pipe { incoming, emptied, current: Chunk::default() }),
    )
}

/// A buffer keeps its full length, so that it need not be zeroed when it is used again.
#[derive(Default)]
struct Chunk {
    buffer: Vec<u8>,
    unread: Range<usize>,
}

pub(super) struct Feed {
    filled: SyncSender<Chunk>,
    spare: Receiver<Vec<u8>>,
}

impl Feed {
    /// Passes on `source` until it ends or fails, or the consumer has had enough.
    pub fn pump(self, mut source: impl Read) -> io::Result<()> {
        loop {
            let spare = self.spare.try_iter().find(|buffer| !buffer.is_empty());
            let mut buffer = spare.unwrap_or_else(|| vec![0; BUFFER]);
            let count = source.read(&mut buffer)?;
            if count == 0 || self.filled.send(Chunk { buffer, unread: 0..count }).is_err() {
                return Ok(());
            }
        }
    }
}

/// Ends where the producer stopped, for whatever reason.
pub(super) struct Pipe {
    incoming: Receiver<Chunk>,
    emptied: Sender<Vec<u8>>,
    current: Chunk,
}

impl Pipe {
    /// Lets the producer run to its end.
    pub fn drain(self) {
        for chunk in &self.incoming {
            drop(self.emptied.send(chunk.buffer));
        }
    }
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.unread.is_empty()
            && let Ok(next) = self.incoming.recv()
        {
            drop(self.emptied.send(std::mem::replace(&mut self.current, next).buffer));
        }
        let count = (&self.current.buffer[self.current.unread.clone()]).read(buffer)?;
        self.current.unread.start += count;
        Ok(count)
    }
}
