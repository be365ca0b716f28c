//! A stretch of time, and the ways in which people name its ends.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use jiff::civil::{Date, DateTime, Time};
use jiff::{Span, Timestamp, ZonedDateTime};

use super::Response;
use crate::text;

/// Both ends belong to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeRange {
    pub since: Timestamp,
    pub until: Timestamp,
}

/// One end of a range, as typed.
#[derive(Clone, Copy, Debug)]
pub enum Moment {
    Ago(Span),
    Day(Date),
    TimeOfDay(Time),
    Local(DateTime),
    Exact(Timestamp),
}

#[derive(Debug, thiserror::Error)]
pub enum BadTime {
    #[error("give an age (30m, 8h, 2d, 1w), a date (2027-01-31), a time (09:30), or both (2027-01-31T09:30)")]
    Unknown,
    #[error("that time is out of range: {0}")]
    OutOfRange(#[from] jiff::Error),
    #[error("the range ends before it begins: from {} until {}", text::date_time(*.0), text::date_time(*.1))]
    Backwards(Timestamp, Timestamp),
}

impl FromStr for Moment {
    type Err = BadTime;

    fn from_str(text: &str) -> Result<Self, BadTime> {
        let text = text.trim();
        if let Ok(exact) = text.parse() {
            return Ok(Self::Exact(exact));
        }
        // Without a colon, `12` or `0930` could be an age, a day or a time.
        if text.contains(':') {
            if let Ok(local) = text.parse() {
                return Ok(Self::Local(local));
            }
            let padded = if text.find(':') == Some(1) { format!("0{text}") } else { text.to_owned() };
            return padded.parse().map(Self::TimeOfDay).or(Err(BadTime::Unknown));
        }
        if let Ok(day) = Date::strptime("%Y-%m-%d", text) {
            return Ok(Self::Day(day));
        }
        text.parse().map(|span: Span| Self::Ago(span.abs())).or(Err(BadTime::Unknown))
    }
}

impl Moment {
    /// A day stands for its time `of_day`.
    fn resolve(self, now: &ZonedDateTime, of_day: Time) -> Result<Timestamp, jiff::Error> {
        match self {
            Self::Ago(span) => Ok(now.checked_sub(span)?.timestamp()),
            Self::Day(day) => now.time_zone().to_timestamp(day.to_datetime(of_day)),
            Self::TimeOfDay(time) => now.time_zone().to_timestamp(now.date().to_datetime(time)),
            Self::Local(local) => now.time_zone().to_timestamp(local),
            Self::Exact(exact) => Ok(exact),
        }
    }
}

impl Default for TimeRange {
    fn default() -> Self {
        Self::ALL
    }
}

impl TimeRange {
    pub const ALL: Self = Self { since: Timestamp::MIN, until: Timestamp::MAX };

    /// A day counts whole at either end. A time of day is today's, unless it would start the range in the future.
    pub fn between(since: Option<Moment>, until: Option<Moment>, now: &ZonedDateTime) -> Result<Self, BadTime> {
        let mut range = Self::ALL;
        if let Some(since) = since {
            range.since = since.resolve(now, Time::MIN)?;
            if matches!(since, Moment::TimeOfDay(_)) && range.since > now.timestamp() {
                range.since = since.resolve(&now.yesterday()?, Time::MIN)?;
            }
        }
        if let Some(until) = until {
            range.until = until.resolve(now, Time::MAX)?;
        }
        if range.until < range.since {
            return Err(BadTime::Backwards(range.since, range.until));
        }
        Ok(range)
    }

    pub fn contains(self, at: Timestamp) -> bool {
        (self.since..=self.until).contains(&at)
    }

    /// The part of `responses`, which are oldest first, that lies in it.
    pub fn responses(self, responses: &[Arc<Response>]) -> &[Arc<Response>] {
        let later = &responses[responses.partition_point(|it| it.at < self.since)..];
        &later[..later.partition_point(|it| it.at <= self.until)]
    }

    pub fn is_all(self) -> bool {
        self == Self::ALL
    }
}

impl fmt::Display for TimeRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let since = (self.since > Timestamp::MIN).then(|| format!("since {}", text::day_and_minute(self.since)));
        let until = (self.until < Timestamp::MAX).then(|| format!("until {}", text::day_and_minute(self.until)));
        f.write_str(&since.into_iter().chain(until).collect::<Vec<_>>().join(" "))
    }
}

#[cfg(test)]
mod tests {
    use jiff::tz::{TimeZone, offset};

    use super::*;

    /// As seen at 08:00 on the 10th, two hours east of Greenwich.
    fn range(since: &str, until: &str) -> Result<String, BadTime> {
        let now = "2027-03-10T06:00Z".parse::<Timestamp>().unwrap().to_zoned_datetime(TimeZone::fixed(offset(2)));
        let range = TimeRange::between(Some(since.parse()?), Some(until.parse()?), &now)?;
        Ok(format!("{} {}", range.since.strftime("%d %T"), range.until.strftime("%d %T")))
    }

    #[test]
    fn each_spelling_names_its_moment() {
        assert_eq!(range("2d", "90m").unwrap(), "08 06:00:00 10 04:30:00");
        assert_eq!(range("1 week ago", "1h30m").unwrap(), "03 06:00:00 10 04:30:00");
        assert_eq!(range("2027-03-09", "2027-03-09").unwrap(), "08 22:00:00 09 21:59:59");
        assert_eq!(range("22:00", "7:30").unwrap(), "09 20:00:00 10 05:30:00");
        assert_eq!(range("2027-03-09 12:00", "2027-03-09T12:00:05Z").unwrap(), "09 10:00:00 09 12:00:05");
    }

    #[test]
    fn what_is_ambiguous_or_backwards_is_refused() {
        for text in ["", "8", "0930", "01/02/2027", "2027-02-30", "25:00", "soon"] {
            assert!(matches!(range(text, "0s"), Err(BadTime::Unknown)), "{text}");
        }
        assert!(matches!(range("1h", "2h"), Err(BadTime::Backwards(..))));
        assert!(matches!(range("19000y", "2h"), Err(BadTime::OutOfRange(_))));
    }
}
