//! A place in the binlog, with what shows that a server still has that very log.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::connectors::change_log::gap;
use crate::connectors::mysql::client::Client;
use crate::connectors::shared::sql::{Row, Session, text};
use crate::data::error::{Error, Result, quoted};

/// Where a file's first event lies.
const FIRST_OFFSET: u64 = 4;

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub file: String,
    pub offset: u64,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Position {
    pub server: String,
    /// Every transaction before this is in the target.
    pub place: Place,
    /// When the server began that file, in epoch seconds. After a reset or a restore, another file can have its name.
    pub begun: u32,
    /// Those of transactions before it, if the server has any. They need not be all.
    pub gtids: String,
    /// Where the oldest XA transaction starts that is only prepared. Its rows are logged there, and not at its commit.
    pub prepared: Option<Place>,
}

impl Place {
    /// A file's number may outgrow its six digits.
    #[inline]
    pub fn cmp_with(&self, other: &Self) -> Ordering {
        (self.file.len(), &self.file, self.offset).cmp(&(other.file.len(), &other.file, other.offset))
    }
}

/// The binlog's files with their lengths, the oldest first.
pub struct Files(Vec<Place>);

impl Files {
    pub fn list(client: &mut Client) -> Result<Self> {
        Ok(Self(client.rows("SHOW BINARY LOGS")?.iter().map(place_in).collect()))
    }

    fn length_of(&self, file: &str) -> Option<u64> {
        self.0.iter().find(|listed| listed.file == file).map(|listed| listed.offset)
    }

    pub fn has(&self, place: &Place) -> bool {
        self.length_of(&place.file).is_some()
    }

    pub fn first(&self) -> Place {
        Place { file: self.0.first().map(|first| first.file.clone()).unwrap_or_default(), offset: FIRST_OFFSET }
    }

    pub fn bytes_after(&self, place: &Place) -> u64 {
        let after = |end: &Place| if end.file == place.file { end.offset - place.offset } else { end.offset };
        self.0.iter().filter(|end| end.cmp_with(place).is_gt()).map(after).sum()
    }
}

fn place_in(row: &Row) -> Place {
    Place { file: text(row, 0).to_owned(), offset: text(row, 1).parse().unwrap_or_default() }
}

/// It outlasts a restart and a new host name.
pub fn server_of(client: &mut Client) -> Result<String> {
    let name = if client.is_mariadb() { "server_id" } else { "server_uuid" };
    Ok(format!("{name} {}", text(&client.first_row(&format!("SELECT @@{name}"))?, 0)))
}

/// The log's file and length, its two filters, and in MySQL its GTIDs.
pub fn status(client: &mut Client) -> Result<Row> {
    let has_new_words = !client.is_mariadb() && client.version.is_at_least(&[8, 2]);
    client.first_row(if has_new_words { "SHOW BINARY LOG STATUS" } else { "SHOW MASTER STATUS" })
}

impl Position {
    /// `begun` is known only once the file is read.
    pub fn present(client: &mut Client) -> Result<Self> {
        // They come first, so that none is past the place.
        let gtids = client.first_row(if client.is_mariadb() {
            "SELECT @@global.gtid_binlog_pos"
        } else {
            "SELECT IF(@@global.gtid_mode = 'ON', @@global.gtid_executed, '')"
        })?;
        let place = place_in(&status(client)?);
        Ok(Self { server: server_of(client)?, place, gtids: text(&gtids, 0).replace('\n', ""), ..Self::default() })
    }

    /// MariaDB knows where the snapshot of the connection's transaction lies.
    pub fn of_snapshot(client: &mut Client) -> Result<Self> {
        let rows = client.rows("SHOW SESSION STATUS LIKE 'Binlog\\_snapshot\\_%'")?;
        let value = |end: &str| Some(text(rows.iter().find(|row| text(row, 0).ends_with(end))?, 1).to_owned());
        let place = place_in(&vec![value("file"), value("position")]);
        Ok(Self { server: server_of(client)?, gtids: gtids_at(client, &place)?, place, ..Self::default() })
    }

    pub fn check_is_in(&self, client: &mut Client, server: &str, files: &Files) -> Result<()> {
        if self.server != server {
            let was = self.server.escape_debug();
            return Err(gap(format_args!("the source had the {was} and now has the {server}, as after a failover")));
        }
        let file = quoted(&self.place.file);
        match files.length_of(&self.place.file) {
            Some(length) if length >= self.place.offset => Ok(()),
            None if self.place.cmp_with(&files.first()).is_lt() => match self.has_all_purged(client, files)? {
                true => Ok(()),
                false => Err(gap(format_args!("the server has purged the binlog file {file}"))),
            },
            _ => Err(gap(format_args!("the binlog ends before the job's position in {file}, as after a restore"))),
        }
    }

    /// Whether the GTIDs prove that the files which are gone had nothing after it.
    fn has_all_purged(&self, client: &mut Client, files: &Files) -> Result<bool> {
        if client.is_mariadb() {
            let as_set = |gtids: &str| BTreeSet::from_iter(gtids.split(',').map(str::to_owned));
            return Ok(!self.gtids.is_empty() && as_set(&gtids_at(client, &files.first())?) == as_set(&self.gtids));
        }
        let gtids = client.quote_text(&self.gtids);
        let are_equal = client.first_row(&format!(
            "SELECT @@global.gtid_mode = 'ON' AND GTID_SUBSET(@@global.gtid_purged, {gtids}) \
             AND GTID_SUBSET({gtids}, @@global.gtid_purged)"
        ))?;
        Ok(!self.gtids.is_empty() && text(&are_equal, 0) == "1")
    }
}

fn gtids_at(client: &mut Client, place: &Place) -> Result<String> {
    if place.file.is_empty() {
        return Err(Error::database("the server has no binlog"));
    }
    let sql = format!("SELECT BINLOG_GTID_POS({}, {})", client.quote_text(&place.file), place.offset);
    Ok(text(&client.first_row(&sql)?, 0).to_owned())
}
