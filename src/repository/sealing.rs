//! Every input of a link is sealed, since a password can sit in a URL or a property too.

use diesel::connection::SimpleConnection;
use diesel::prelude::*;
use tracing::info;

use super::schema::{link_inputs, sealing, submissions};
use super::{Database, Repository, Result, failed};
use crate::data::fault::Code;
use crate::security::keys::{KeyRing, random_bytes};
use crate::settings::SealingSettings;

impl Repository {
    /// Loads the keys, and checks that they open everything. Links can be used only after this.
    /// Where it may write, it seals under the current key whatever is not.
    pub fn unlock(&mut self, settings: &SealingSettings) -> Result<()> {
        let unlock = |database: &mut Database| {
            let salt: Vec<u8> = sealing::table.select(sealing::salt).first(database)?;
            let values = Sealed::all(database)?;
            let ring = KeyRing::load(settings, &salt, !values.iter().any(|value| KeyRing::is_sealed(&value.text)))?;
            let mut resealed = 0;
            for value in values {
                let (plain, is_current) = value.open(&ring)?;
                if !is_current && self.is_writable() {
                    resealed += value.replace(database, &ring, &plain)?;
                }
            }
            Ok((ring, resealed))
        };
        let (ring, resealed) = if self.is_writable() { self.write(unlock) } else { self.read(unlock) }?;
        self.adopt(ring, resealed)
    }

    /// Seals everything anew, in one transaction. A new salt makes even the same password give another key.
    pub fn reseal(&mut self, settings: &SealingSettings) -> Result<()> {
        let salt = random_bytes::<16>()?;
        let ring = KeyRing::load(settings, &salt, false)?;
        let resealed = self.write(|database| {
            diesel::update(sealing::table).set(sealing::salt.eq(salt.to_vec())).execute(database)?;
            let values = Sealed::all(database)?;
            values.iter().map(|value| value.replace(database, &ring, &value.open(self.ring()?)?.0)).sum()
        })?;
        self.adopt(ring, resealed)
    }

    fn adopt(&mut self, ring: KeyRing, resealed: usize) -> Result<()> {
        self.ring = Some(ring);
        if resealed > 0 {
            // The old values must leave the files too.
            match &mut *self.writer()? {
                Database::Sqlite(sqlite) => sqlite.batch_execute("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")?,
                Database::Postgres(postgres) => postgres.batch_execute("VACUUM FULL link_inputs")?,
            }
            info!("Sealed {resealed} inputs under the current key. Older keys are needed only for backups now");
        }
        Ok(())
    }

    fn ring(&self) -> Result<&KeyRing> {
        self.ring.as_ref().ok_or_else(|| failed("it has not been unlocked"))
    }

    pub(super) fn seal(&self, place: &str, plain: &str) -> Result<String> {
        Ok(self.ring()?.seal(place, plain)?)
    }

    pub(super) fn unseal(&self, place: &str, sealed: &str) -> Result<String> {
        Ok(open(self.ring()?, place, sealed)?.0)
    }
}

/// An input of a link, or the secrets of a run.
struct Sealed {
    id: i64,
    /// `None` for a run.
    input: Option<String>,
    text: String,
}

impl Sealed {
    fn all(database: &mut Database) -> Result<Vec<Self>> {
        let inputs: Vec<(i64, String, String)> = link_inputs::table.load(database)?;
        let unfinished = submissions::table.filter(diesel::dsl::not(submissions::finished));
        let runs: Vec<(i64, Option<String>)> =
            unfinished.select((submissions::id, submissions::secrets)).load(database)?;
        let inputs = inputs.into_iter().map(|(id, name, text)| Self { id, input: Some(name), text });
        Ok(inputs
            .chain(runs.into_iter().filter_map(|(id, text)| Some(Self { id, input: None, text: text? })))
            .collect())
    }

    fn place(&self) -> String {
        self.input.as_ref().map_or_else(|| run_place(self.id), |name| input_place(self.id, name))
    }

    /// The first version of the repository kept inputs in the clear.
    fn open(&self, ring: &KeyRing) -> Result<(String, bool)> {
        if KeyRing::is_sealed(&self.text) {
            open(ring, &self.place(), &self.text)
        } else {
            Ok((self.text.clone(), false))
        }
    }

    fn replace(&self, database: &mut Database, ring: &KeyRing, plain: &str) -> Result<usize> {
        let sealed = ring.seal(&self.place(), plain)?;
        Ok(match &self.input {
            Some(name) => diesel::update(link_inputs::table.find((self.id, name)))
                .set(link_inputs::value.eq(sealed))
                .execute(database)?,
            None => diesel::update(submissions::table.find(self.id))
                .set(submissions::secrets.eq(sealed))
                .execute(database)?,
        })
    }
}

/// A sealed value is bound to these words, so they can never change.
pub(super) fn input_place(link: i64, name: &str) -> String {
    format!("link {link} {name}")
}

pub(super) fn run_place(submission: i64) -> String {
    format!("run {submission}")
}

fn open(ring: &KeyRing, place: &str, sealed: &str) -> Result<(String, bool)> {
    ring.open(place, sealed).ok_or_else(|| {
        Code::Unexpected.because(format_args!(
            "no key opens {place}: it was sealed with another, or has been altered. Put the old key back as a \
             further line of the key file, or the old password under ladle.repository.old_password"
        ))
    })
}
