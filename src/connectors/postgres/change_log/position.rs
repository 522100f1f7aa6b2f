//! A place in PostgreSQL's log.
//!
//! A commit is logged before it shows, so a snapshot may show one transaction and not an earlier one. A position
//! therefore has a snapshot, which decides about the commits in a short stretch of the log.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::connectors::change_log::gap;
use crate::data::error::{Error, Result, quoted};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Position {
    pub slot: String,
    pub server: Server,
    /// Every commit before this is in the target.
    pub lsn: u64,
    /// No commit from this on is. Those in between are if the snapshot shows them.
    pub until: u64,
    pub snapshot: Option<Snapshot>,
    /// The last commit before `until` that the log has sent. A restored source would send another.
    pub last: Option<Commit>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    pub lsn: u64,
    /// 0 where it is only known that no later one came.
    pub xid: u32,
    /// In epoch microseconds.
    pub time: i64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Server {
    pub system: String,
    pub timeline: String,
    /// When it was last started.
    pub started: String,
    #[serde(skip)]
    pub flushed: u64,
}

/// The low 32 bits of its transaction numbers, which is all that the log has.
#[derive(Clone, Serialize, Deserialize)]
pub struct Snapshot {
    next: u32,
    running: Vec<u32>,
}

impl Position {
    #[inline]
    pub fn covers(&self, commit: Commit) -> bool {
        commit.lsn < self.lsn
            || (commit.lsn < self.until && self.snapshot.as_ref().is_some_and(|it| it.shows(commit.xid)))
    }

    /// For a first copy, whose snapshot shows every commit before `lsn`. The log after that is not read yet.
    pub fn first_after(self, lsn: u64) -> Self {
        Self { lsn, last: Some(Commit { lsn: self.until.saturating_sub(1), ..Commit::default() }), ..self }
    }
}

impl Server {
    pub fn check_is(&self, present: &Self) -> Result<()> {
        if self.system != present.system {
            return Err(gap("the source is another database cluster than the one that was copied"));
        }
        if self.timeline != present.timeline {
            return Err(gap("the source is on another timeline, as after a failover or a restore"));
        }
        Ok(())
    }
}

impl Snapshot {
    pub fn shows(&self, xid: u32) -> bool {
        // The numbers go round.
        xid.wrapping_sub(self.next).cast_signed() < 0 && !self.running.contains(&xid)
    }
}

impl FromStr for Snapshot {
    type Err = Error;

    /// As `txid_current_snapshot` spells it.
    fn from_str(text: &str) -> Result<Self> {
        let numbers = text.split([':', ',']).filter(|part| !part.is_empty());
        let numbers = numbers.map(|number| number.parse::<u64>().map(|number| number as u32));
        match numbers.collect::<Result<Vec<_>, _>>().as_deref() {
            Ok([_, next, running @ ..]) => Ok(Self { next: *next, running: running.to_vec() }),
            _ => Err(Error::database(format!("{} is no snapshot", quoted(text)))),
        }
    }
}

pub fn parse_lsn(text: &str) -> Result<u64> {
    let half = |half| u32::from_str_radix(half, 16).ok().map(u64::from);
    let lsn = text.split_once('/').and_then(|(high, low)| Some(half(high)? << 32 | half(low)?));
    lsn.ok_or_else(|| Error::database(format!("{} is no position in the log", quoted(text))))
}

pub fn spell_lsn(lsn: u64) -> String {
    format!("{:X}/{:X}", lsn >> 32, lsn as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_snapshot_decides_only_between_the_two_positions_and_across_the_end_of_the_numbers() {
        let wrap = 1_u64 << 32;
        let snapshot = format!("{}:{}:{},{}", wrap - 2, wrap + 9, wrap - 2, wrap + 5).parse().ok();
        let position = Position { lsn: 100, until: 200, snapshot, ..Position::default() };
        let covers = |lsn, xid| position.covers(Commit { lsn, xid, time: 0 });
        assert!(covers(99, 5) && covers(100, u32::MAX) && covers(199, 8));
        assert!(!covers(100, u32::MAX - 1) && !covers(150, 5) && !covers(150, 9) && !covers(200, 8));
        assert_eq!(parse_lsn(&spell_lsn(wrap * 26 + 11)).unwrap(), wrap * 26 + 11);
    }
}
