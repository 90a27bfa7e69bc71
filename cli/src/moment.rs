//! A time as people type it: `7`, `7:30am`, `tomorrow 07:00`, `8h`, `2030-01-07 07:00`.

use jiff::civil::{Date, DateTime, Time};
use jiff::{Span, Timestamp, Zoned};

const FORMS: &str = "Give a time such as 7:00, 7am, 8h, \"tomorrow 7:00\" or \"2030-01-07 07:00\".";

/// A time of day is the next one.
pub fn future(typed: &str) -> Result<Timestamp, &'static str> {
    read(typed, &Zoned::now(), 1).ok_or(FORMS)
}

/// A time of day is the latest one.
pub fn past(typed: &str) -> Result<Timestamp, &'static str> {
    let at = read(typed, &Zoned::now(), -1).ok_or(FORMS)?;
    if at > Timestamp::now() { Err("That time is still to come.") } else { Ok(at) }
}

fn read(typed: &str, now: &Zoned, direction: i64) -> Option<Timestamp> {
    let typed = typed.trim().to_lowercase();
    let local = |moment: DateTime| Some(moment.to_zoned(now.time_zone().clone()).ok()?.timestamp());
    let day = |offset: i64| now.date().checked_add(Span::new().days(offset)).ok();
    let named = [("yesterday", -1), ("today", 0), ("tomorrow", 1)];
    if let Some((offset, rest)) = named
        .iter()
        .find_map(|(name, offset)| Some((offset, typed.strip_prefix(name).or(typed.strip_suffix(name))?.trim())))
    {
        return local(day(*offset)?.to_datetime(if rest.is_empty() && direction < 0 {
            Time::midnight()
        } else {
            time_of_day(rest)?
        }));
    }
    if let Some(time) = time_of_day(&typed) {
        let today = local(now.date().to_datetime(time))?;
        let is_on_its_side = (today > now.timestamp()) == (direction > 0);
        return if is_on_its_side { Some(today) } else { local(day(direction)?.to_datetime(time)) };
    }
    if let Ok(span) = typed.trim_start_matches("in ").parse::<Span>() {
        return Some(now.checked_add(if direction < 0 { -span.abs() } else { span }).ok()?.timestamp());
    }
    let dated = || {
        let (date, time) = typed.split_once([' ', 't']).unwrap_or((&typed, "0"));
        local(date.parse::<Date>().ok()?.to_datetime(time_of_day(time)?))
    };
    typed.to_uppercase().parse().ok().or_else(dated)
}

fn time_of_day(typed: &str) -> Option<Time> {
    let typed = typed.replace(' ', "").replace("noon", "12:00").replace("midnight", "0:00").to_uppercase();
    let formats = ["%I:%M%p", "%I.%M%p", "%I%p", "%H:%M:%S", "%H:%M", "%H.%M", "%H", "%H%M"];
    formats.iter().find_map(|format| Time::strptime(format, &typed).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_read_as_people_type_it() {
        let now: Zoned = "2030-01-07T22:00+01:00[+01:00]".parse().unwrap();
        for (typed, direction, expected) in [
            ("7", 1, "01-08 07:00"),
            (" 7:30 AM\r", 1, "01-08 07:30"),
            ("11pm", 1, "01-07 23:00"),
            ("23:00", -1, "01-06 23:00"),
            ("07.15", -1, "01-07 07:15"),
            ("8h", 1, "01-08 06:00"),
            ("90 minutes ago", -1, "01-07 20:30"),
            ("in 2h", 1, "01-08 00:00"),
            ("noon tomorrow", 1, "01-08 12:00"),
            ("0700", 1, "01-08 07:00"),
            ("2d", -1, "01-05 22:00"),
            ("Tomorrow 7am", 1, "01-08 07:00"),
            ("yesterday", -1, "01-06 00:00"),
            ("2030-01-09 7:00", 1, "01-09 07:00"),
            ("2030-01-05", -1, "01-05 00:00"),
            ("2030-01-09T07:00:00Z", 1, "01-09 08:00"),
        ] {
            let read = read(typed, &now, direction).map(|at| at.to_zoned(now.time_zone().clone()));
            assert_eq!(read.map(|at| at.strftime("%m-%d %H:%M").to_string()).as_deref(), Some(expected), "{typed}");
        }
        for typed in ["", "25:00", "soon", "13pm", "tomorrow", "tomorrow never"] {
            assert_eq!(read(typed, &now, 1), None, "{typed}");
        }
    }
}
