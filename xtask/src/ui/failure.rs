//! An error, with as many of its causes and hints as there is room for.

use rke2_build::Error;

use super::{STRONG, height};

/// A chain of causes is short and ends with the one that matters, so this many are shown whatever they take.
const CHAIN: usize = 5;

pub fn text(error: &Error, room: usize) -> String {
    let causes: Vec<_> = error.causes().iter().map(|cause| format!("  {}", cause.replace('\n', "\n  "))).collect();
    let hints: Vec<_> = error.hints().iter().map(|hint| format!("{STRONG}hint:{STRONG:#} {hint}")).collect();
    let room = room.saturating_sub(height(&format!("error: {}", error.message())));
    let room_for_hints = room.saturating_sub(height(&causes.join("\n"))).max(room / 3);
    let hints = first_of(&hints, 1, room_for_hints);
    let causes = first_of(&causes, CHAIN, room.saturating_sub(height(&hints.join("\n"))));
    [vec![error.message().to_owned()], causes, hints].concat().join("\n")
}

/// At least `least` items, more if they fit into `room` lines, and the number of the rest.
fn first_of(items: &[String], least: usize, room: usize) -> Vec<String> {
    if height(&items.join("\n")) <= room {
        return items.to_vec();
    }
    let mut shown = Vec::new();
    let mut lines = 1;
    for item in items {
        lines += height(item);
        if shown.len() >= least && lines > room {
            shown.push(format!("  and {} more, which --verbose lists", items.len() - shown.len()));
            break;
        }
        shown.push(item.clone());
    }
    shown
}
