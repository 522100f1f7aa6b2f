//! Single columns, to and from text and between types. Each function settles the type once for a whole column.

pub mod calendar;
pub mod cells;
mod convert;
mod date_pattern;
pub mod fields;
pub mod json;
pub mod lists;
mod masks;
pub mod millis;
mod numbers;
mod parse;
mod render;
mod sift;
pub mod times;
mod zone;

use std::sync::Arc;

pub use convert::Converter;
pub use convert::arrays::of_lists as arrays_of_json;
pub use date_pattern::DatePattern;
pub use masks::Masks;
pub use numbers::{Number, parse_decimal, power_of_ten, push_as_big_decimal, push_float, push_integer};
pub use parse::{parse, parse_hex};
pub use render::render;
pub use sift::{Undecoded, shown_row};
pub use zone::{Zone, is_same_zone};

use crate::data::error::Result;
use crate::data::losses::Losses;
use crate::data::rejects::Rejects;

/// How values are spelled.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Spelling {
    Sqoop,
    Sqoop2,
    /// Loses nothing, and is what PostgreSQL reads.
    Exact,
}

/// What all codecs of a run share.
#[derive(Clone)]
pub struct CodecContext {
    pub zone: Zone,
    pub losses: Arc<Losses>,
    pub rejects: Arc<Rejects>,
    pub masks: Arc<Masks>,
}

impl CodecContext {
    pub fn new(time_zone: &str, losses: Arc<Losses>) -> Result<Self> {
        Ok(Self { zone: Zone::named(time_zone)?, losses, rejects: Arc::default(), masks: Arc::default() })
    }

    pub fn is_masked(&self, column: &str) -> bool {
        self.masks.of(column).is_some()
    }

    /// Whether a row was rejected, or skipped as an accepted loss.
    pub fn has_left_rows_out(&self) -> bool {
        self.rejects.count() > 0 || self.losses.counted().iter().any(|loss| loss.kind.is_about_whole_rows())
    }
}
