//! The reset time in Codex's own words, for when its session log has none.

use jiff::civil::{DateTime, Time};
use jiff::{SignedDuration, Timestamp, Zoned};

/// Codex gives local time, cut to the minute, and leaves the date out when it is today's.
pub fn read(said: &str, now: &Zoned) -> Option<Timestamp> {
    let worded = said.to_lowercase().split_once("try again at ")?.1.split('.').next()?.to_owned();
    let worded = ["st,", "nd,", "rd,", "th,"].iter().fold(worded, |text, ordinal| text.replace(ordinal, ","));
    let today = || Time::strptime("%I:%M %p", &worded).map(|time| now.date().to_datetime(time));
    let local = DateTime::strptime("%b %d, %Y %I:%M %p", &worded).or_else(|_| today()).ok()?;
    now.time_zone().to_timestamp(local).ok()?.checked_add(SignedDuration::from_mins(1)).ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn both_wordings_are_read_in_local_time() {
        let now = "2030-01-07T12:00+02:00[+02:00]".parse().unwrap();
        let read = |said| super::read(said, &now).map(|at| at.to_string());
        assert_eq!(read("Upgrade, or try again at 7:04 PM.").as_deref(), Some("2030-01-07T17:05:00Z"));
        assert_eq!(read("Try again at Feb 2nd, 2030 2:04 AM.").as_deref(), Some("2030-02-02T00:05:00Z"));
        assert_eq!(read("Try again later."), None);
    }
}
