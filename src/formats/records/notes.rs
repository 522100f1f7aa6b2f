//! What Hive and Spark note about dates and times in the footer of Parquet and the header of Avro.

use std::collections::HashMap;

use super::{Calendar, Clock, Holds};

/// The property of an Avro or ORC type that has Spark's name for it.
pub const SPARK_TYPE: &str = "spark.sql.catalyst.type";

const HIVE_ZONE: &str = "writer.time.zone";
const HIVE_HAS_OLD_OFFSETS: &str = "writer.zone.conversion.legacy";
/// Parquet's key and Avro's.
const HIVE_IS_GREGORIAN: [&str; 2] = ["writer.date.proleptic", "writer.proleptic"];
const SPARK_VERSION: &str = "org.apache.spark.version";
pub const SPARK_SCHEMA: &str = "org.apache.spark.sql.parquet.row.metadata";
const SPARK_ZONE: &str = "org.apache.spark.timeZone";
const SPARK_IS_LEGACY: &str = "org.apache.spark.legacyDateTime";
const SPARK_IS_LEGACY_INT96: &str = "org.apache.spark.legacyINT96";

/// Tell that old dates are Gregorian. Without them Hive moves such a date by some days, and Spark refuses the file.
/// Spark has no key for the calendar alone, and goes by the release that is named.
pub const GREGORIAN_NOTES: [(&str, &str); 3] =
    [(HIVE_IS_GREGORIAN[0], "true"), (HIVE_IS_GREGORIAN[1], "true"), (SPARK_VERSION, "3.1.0")];

/// The notes for the files that Ladle adds to a table.
pub fn hives_notes(zone: &str) -> [(&str, &str); 4] {
    let [in_parquet, in_avro] = HIVE_IS_GREGORIAN.map(|key| (key, "true"));
    [(HIVE_ZONE, zone), in_parquet, in_avro, (HIVE_HAS_OLD_OFFSETS, "false")]
}

#[derive(Default)]
pub struct Notes(pub HashMap<String, String>);

impl Notes {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    fn flag(&self, key: &str) -> Option<bool> {
        self.get(key).map(|value| value.eq_ignore_ascii_case("true"))
    }

    pub fn is_sparks(&self) -> bool {
        [SPARK_VERSION, SPARK_SCHEMA, SPARK_IS_LEGACY, SPARK_IS_LEGACY_INT96]
            .iter()
            .any(|key| self.0.contains_key(*key))
    }

    /// A file with [`GREGORIAN_NOTES`] has Hive's calendar, but true instants as Spark's do.
    pub fn is_hives(&self) -> bool {
        self.0.contains_key(HIVE_ZONE) || (self.hives_calendar().is_some() && !self.is_sparks())
    }

    /// The names of Spark's types, by column.
    pub fn spark_types(&self) -> HashMap<String, String> {
        let schema: serde_json::Value = self.get(SPARK_SCHEMA).and_then(|json| json.parse().ok()).unwrap_or_default();
        let named =
            |field: &serde_json::Value| Some((field["name"].as_str()?.to_owned(), field["type"].as_str()?.to_owned()));
        schema["fields"].as_array().into_iter().flatten().filter_map(named).collect()
    }

    /// Spark wrote only the old way before the release `since`. Its earliest files name no release.
    fn sparks_calendar(&self, legacy_key: &str, since: [u32; 2]) -> Calendar {
        let numbers = self.get(SPARK_VERSION).unwrap_or_default().split('.');
        let version: Vec<u32> = numbers.map_while(|number| number.parse().ok()).collect();
        if self.0.contains_key(legacy_key) || version[..] < since[..] { Calendar::Julian } else { Calendar::Gregorian }
    }

    fn sparks_clock(&self, calendar: Calendar) -> Clock {
        if calendar == Calendar::Gregorian {
            return Clock::new(Holds::Instants);
        }
        let zone = self.get(SPARK_ZONE).map(str::to_owned);
        Clock { zone, calendar, has_old_offsets: true, ..Clock::new(Holds::Instants) }
    }

    fn hives_calendar(&self) -> Option<Calendar> {
        let is_gregorian = HIVE_IS_GREGORIAN.iter().find_map(|key| self.flag(key))?;
        Some(if is_gregorian { Calendar::Gregorian } else { Calendar::Julian })
    }

    /// Hive 3.1 noted its zone but no calendar, and was the first to have the newer offsets.
    fn hives_clock(&self, calendar: Calendar) -> Clock {
        let zone = self.get(HIVE_ZONE).map(str::to_owned);
        let has_old_offsets = self.flag(HIVE_HAS_OLD_OFFSETS).unwrap_or(zone.is_none());
        Clock { zone, calendar, has_old_offsets, ..Clock::new(Holds::InstantsOfWallClocks) }
    }

    /// The calendar of dates. `unnoted` is the one that the writer is known or likely to have used.
    pub fn calendar(&self, unnoted: Calendar) -> Calendar {
        if let Some(calendar) = self.hives_calendar() {
            calendar
        } else if self.is_hives() {
            Calendar::Gregorian
        } else if self.is_sparks() {
            self.sparks_calendar(SPARK_IS_LEGACY, [3, 0])
        } else {
            unnoted
        }
    }

    /// The clock of instants that are stored in 64 bits.
    pub fn clock(&self, unnoted: Calendar) -> Clock {
        if self.is_hives() {
            self.hives_clock(self.calendar(unnoted))
        } else if self.is_sparks() {
            self.sparks_clock(self.calendar(unnoted))
        } else {
            Clock { calendar: unnoted, ..Clock::new(Holds::Instants) }
        }
    }

    /// The clock of Parquet's INT96 from Java. Hive counts its days by the Julian calendar, whatever it notes for dates.
    pub fn int96_clock(&self, is_by_hive: bool) -> Clock {
        if self.is_hives() || (is_by_hive && !self.is_sparks()) {
            let clock = self.hives_clock(Calendar::Julian);
            Clock { has_days_of_utc: !clock.has_old_offsets, ..clock }
        } else {
            self.sparks_clock(self.sparks_calendar(SPARK_IS_LEGACY_INT96, [3, 1]))
        }
    }
}
