//! Measurements, their targets, and the rows that report them.

use std::fmt;
use std::time::Duration;

use ctxscope::text::Size;

#[derive(Clone, Copy, Debug)]
pub enum Amount {
    Time(Duration),
    Bytes(u64),
    /// A share of one core.
    Percent(f64),
}

impl Amount {
    fn value(self) -> f64 {
        match self {
            Self::Time(time) => time.as_secs_f64(),
            Self::Bytes(bytes) => bytes as f64,
            Self::Percent(percent) => percent,
        }
    }
}

impl From<Duration> for Amount {
    fn from(time: Duration) -> Self {
        Self::Time(time)
    }
}

impl From<Size> for Amount {
    fn from(size: Size) -> Self {
        Self::Bytes(size.0)
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Time(_) if self.value() >= 1.0 => write!(f, "{:.2} s", self.value()),
            Self::Time(_) => write!(f, "{:.*} ms", usize::from(self.value() < 0.1), self.value() * 1e3),
            Self::Bytes(bytes) => Size(bytes).fmt(f),
            Self::Percent(percent) => write!(f, "{percent:.3}%"),
        }
    }
}

/// What ours may cost, as a multiple of what it is compared with.
#[derive(Clone, Copy, Debug)]
pub enum Target {
    Better(f64),
    Within(f64),
}

/// Two programs that do the same work differ by about this much from run to run.
pub const LEVEL: Target = Target::Within(1.1);

pub fn heading() {
    println!("| Work | ctxscope | Beside | Ratio | Target | Result |\n|---|--:|--:|--:|---|---|");
}

/// A row that sets ours beside a peer, or beside ours on a smaller input.
pub fn compare<T: Into<Amount>>(work: &str, [ours, theirs]: [T; 2], peer: &str, target: Target) {
    let (ours, theirs): (Amount, Amount) = (ours.into(), theirs.into());
    let cost = ours.value() / theirs.value();
    let ratio = if cost <= 1.0 { format!("{:.2}x less", 1.0 / cost) } else { format!("{cost:.2}x more") };
    let (target, is_met) = match target {
        Target::Better(factor) => (format!("{factor}x less"), cost * factor <= 1.0),
        Target::Within(factor) => (format!("within {factor}x"), cost <= factor),
    };
    println!("| {work} | {ours} | {peer}: {theirs} | {ratio} | {target} | {} |", verdict(is_met));
}

/// A row with a fixed limit.
pub fn limit<T: Into<Amount>>(work: &str, ours: T, most: T) {
    let (ours, most): (Amount, Amount) = (ours.into(), most.into());
    println!("| {work} | {ours} | | | at most {most} | {} |", verdict(ours.value() <= most.value()));
}

/// A row that has no target.
pub fn record(work: &str, ours: impl Into<Amount>) {
    println!("| {work} | {} | | | | |", ours.into());
}

pub fn unmeasured(work: &str, why: &str) {
    println!("| {work} | | | | | {why} |");
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "**missed**" }
}
