//! `--since` and `--until`, for every command that takes them.

use jiff::ZonedDateTime;

use crate::model::{BadTime, Moment, TimeRange};

#[derive(Debug, Default, clap::Args)]
pub struct Period {
    /// Leave out what came before: an age (8h, 2d), a date (2027-01-31), a time (09:30) or both
    #[arg(long, value_name = "WHEN")]
    since: Option<Moment>,
    /// Leave out what came after; a date counts to its end
    #[arg(long, value_name = "WHEN")]
    until: Option<Moment>,
}

impl Period {
    pub fn range(&self) -> Result<TimeRange, BadTime> {
        TimeRange::between(self.since, self.until, &ZonedDateTime::now())
    }
}
