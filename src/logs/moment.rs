//! The times in a node's logs.
//!
//! Every program on a node writes that node's local time, and only some add the zone, so zones are ignored.

const DAY: i64 = 24 * 60 * 60;
/// Giving every month 31 days keeps the order, and only short gaps are ever measured.
const MONTH: i64 = 31 * DAY;
const YEAR: i64 = 12 * MONTH;

/// A date and time as logrus, PowerShell or Calico write it.
pub(super) const DATED: &str =
    r"[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}[ T]+[0-9]{1,2}:[0-9]{2}(?::[0-9]{2})?(?: ?[AP]M)?";
/// How Kubernetes' programs start a line: the level, the month and day, and the time.
pub(super) const KLOG: &str = "[IWEF][0-9]{4} [0-9]{2}:[0-9]{2}:[0-9]{2}";
/// How the journal and syslog start a line, in English.
pub(super) const SYSLOG: &str = "[A-Z][a-z]{2} +[0-9]{1,2} [0-9]{2}:[0-9]{2}:[0-9]{2}";
const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

#[derive(Debug, Clone, Copy)]
pub(super) struct Moment {
    year: Option<i64>,
    second_of_year: i64,
}

impl Moment {
    /// Reads a text of the form [`DATED`], [`KLOG`] or [`SYSLOG`].
    pub fn parse(text: &str) -> Option<Self> {
        let digits = text.split(|c: char| !c.is_ascii_digit());
        let numbers: Vec<i64> = digits.filter_map(|number| number.parse::<u16>().ok().map(i64::from)).collect();
        let is_twelve_hour = text.ends_with('M');
        let (year, month, day, clock) = match *numbers.as_slice() {
            [day, ref clock @ ..] if text.contains(char::is_lowercase) => {
                (None, (1..).zip(MONTHS).find(|(_, name)| text.starts_with(name))?.0, day, clock)
            }
            [date, ref clock @ ..] if text.starts_with(char::is_alphabetic) => (None, date / 100, date % 100, clock),
            [year @ 1000..=9999, month, day, ref clock @ ..] => (Some(year), month, day, clock),
            [month @ ..=12, day, year, ref clock @ ..] if is_twelve_hour || day > 12 => (Some(year), month, day, clock),
            [day, month, year, ref clock @ ..] => (Some(year), month, day, clock),
            _ => return None,
        };
        let mut hour = *clock.first()?;
        if is_twelve_hour {
            hour = hour % 12 + if text.ends_with("PM") { 12 } else { 0 };
        }
        let second_of_day = (hour * 60 + clock.get(1)?) * 60 + clock.get(2).unwrap_or(&0);
        Some(Self { year, second_of_year: month * MONTH + day * DAY + second_of_day })
    }

    /// Negative if `self` came first.
    pub fn seconds_after(self, other: Self) -> i64 {
        let gap = self.second_of_year - other.second_of_year;
        match (self.year, other.year) {
            (Some(year), Some(other_year)) => (year - other_year) * YEAR + gap,
            (Some(_), None) => -other.seconds_after(self),
            // Without its year, a line is taken to be at most two months older. To guess "old" would hide a fault.
            (None, _) => (gap + 2 * MONTH).rem_euclid(YEAR) - 2 * MONTH,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Moment;

    #[test]
    fn every_spelling_of_a_time_is_the_same_time() {
        let gap = |text, other| Moment::parse(text).unwrap().seconds_after(Moment::parse(other).unwrap());
        for text in
            ["3/2/2026 1:04:05 PM", "02.03.2026 13:04:05", "2026/03/02 13:04:05", "E0302 13:04:05", "Mar  2 13:04:05"]
        {
            assert_eq!(gap(text, "2026-03-02T13:04:00"), 5, "{text}");
        }
        assert_eq!(gap("3/2/2026 12:01 AM", "2026-03-02T00:00:00"), 60);
        assert_eq!(gap("E1231 23:59:59", "2026-01-01T00:00:00"), -1);
        assert!(gap("E0302 10:00:00", "2025-07-01T00:00:00") > 0);
    }
}
