//! How a task looks on a terminal of 80 columns or more.

use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

/// The longest label that leaves room for a bar, and the longest that leaves room for figures.
const SHORT_LABEL: usize = 30;
const LONG_LABEL: usize = 58;
const WHOLE_LINE: usize = 77;

const BAR: &str = "{spinner} {prefix} [{wide_bar}] {bytes} of {total_bytes}, {eta} left";

pub fn task(bars: &MultiProgress, label: &str, bytes: Option<u64>) -> ProgressBar {
    match bytes {
        Some(_) if label.chars().count() <= SHORT_LABEL => add(bars, BAR, bytes).with_prefix(label.to_owned()),
        Some(_) => add(bars, "{spinner} {wide_msg} {percent:>3}% of {total_bytes:10}", bytes)
            .with_message(shortened(label, LONG_LABEL)),
        None => add(bars, "{spinner} {wide_msg} {elapsed:>4}", None).with_message(shortened(label, WHOLE_LINE - 4)),
    }
}

/// A bar with a second line, for [`show_step`].
pub fn overall(bars: &MultiProgress, label: &str, bytes: u64) -> ProgressBar {
    add(bars, &format!("{BAR}\n  {{wide_msg}}"), Some(bytes)).with_prefix(label.to_owned())
}

pub fn show_step(overall: &ProgressBar, label: &str) {
    let label = shortened(label, WHOLE_LINE);
    if overall.message() != label {
        overall.set_message(label);
    }
}

fn add(bars: &MultiProgress, template: &str, bytes: Option<u64>) -> ProgressBar {
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = bytes.map_or_else(ProgressBar::no_length, ProgressBar::new);
    let bar = bars.add(bar.with_style(style.progress_chars("=> ")));
    bar.enable_steady_tick(Duration::from_millis(120));
    bar
}

/// Of a long name or URL, the last part says the most, so hosts and folders give way first.
fn shortened(label: &str, width: usize) -> String {
    let Some((verb, mut rest)) = label.split_once(' ') else { return label.to_owned() };
    let mut text = label.to_owned();
    while text.chars().count() > width
        && let Some((_, tail)) = rest.split_once('/')
    {
        rest = tail;
        text = format!("{verb} …/{tail}");
    }
    text
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_long_label_keeps_the_name_of_its_image() {
        let label = "Downloading registry.example:5000/rancher/hardened-etcd:v3.5.21";
        assert_eq!(super::shortened(label, 77), label);
        assert_eq!(super::shortened(label, 45), "Downloading …/rancher/hardened-etcd:v3.5.21");
        assert_eq!(super::shortened(label, 10), "Downloading …/hardened-etcd:v3.5.21");
    }
}
