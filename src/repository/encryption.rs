//! Every input of a link is encrypted, since a password can sit in a URL or a property too.

use diesel::connection::SimpleConnection;
use diesel::prelude::*;
use tracing::info;

use super::schema::{link_inputs, sealing, submissions};
use super::{Database, Repository, Result, failed};
use crate::data::fault::Code;
use crate::security::keys::{KeyRing, random_bytes};
use crate::settings::EncryptionSettings;

impl Repository {
    /// Loads the keys, and checks that they decrypt every value. Links can be used only after this.
    /// A writable repository also re-encrypts every value that is not under the current key.
    pub fn unlock(&mut self, settings: &EncryptionSettings) -> Result<()> {
        let unlock = |database: &mut Database| {
            let salt: Vec<u8> = sealing::table.select(sealing::salt).first(database)?;
            let values = EncryptedValue::all(database)?;
            let ring = KeyRing::load(settings, &salt, values.is_empty())?;
            let mut rewritten = 0;
            for value in values {
                let (plain, is_current) = value.open(&ring)?;
                if !is_current && self.is_writable() {
                    rewritten += value.replace(database, &ring, &plain)?;
                }
            }
            Ok((ring, rewritten))
        };
        let (ring, rewritten) = if self.is_writable() { self.write(unlock) } else { self.read(unlock) }?;
        self.adopt(ring, rewritten)
    }

    /// Encrypts everything anew, in one transaction. A new salt makes even the same password give another key.
    pub fn encrypt_anew(&mut self, settings: &EncryptionSettings) -> Result<()> {
        let salt = random_bytes::<16>()?;
        let ring = KeyRing::load(settings, &salt, false)?;
        let rewritten = self.write(|database| {
            diesel::update(sealing::table).set(sealing::salt.eq(salt.to_vec())).execute(database)?;
            let values = EncryptedValue::all(database)?;
            values.iter().map(|value| value.replace(database, &ring, &value.open(self.ring()?)?.0)).sum()
        })?;
        self.adopt(ring, rewritten)
    }

    fn adopt(&mut self, ring: KeyRing, rewritten: usize) -> Result<()> {
        self.ring = Some(ring);
        if rewritten > 0 {
            // The old values must leave the files too.
            match &mut *self.writer()? {
                Database::Sqlite(sqlite) => sqlite.batch_execute("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")?,
                Database::Postgres(postgres) => postgres.batch_execute("VACUUM FULL link_inputs")?,
            }
            info!("Encrypted {rewritten} inputs under the current key. Older keys are needed only for backups now");
        }
        Ok(())
    }

    fn ring(&self) -> Result<&KeyRing> {
        self.ring.as_ref().ok_or_else(|| failed("it has not been unlocked"))
    }

    pub(super) fn encrypt(&self, place: &str, plain: &str) -> Result<String> {
        Ok(self.ring()?.encrypt(place, plain)?)
    }

    pub(super) fn decrypt(&self, place: &str, encrypted: &str) -> Result<String> {
        Ok(open(self.ring()?, place, encrypted)?.0)
    }
}

/// An input of a link, or the secrets of a run.
struct EncryptedValue {
    id: i64,
    /// `None` for a run.
    input: Option<String>,
    text: String,
}

impl EncryptedValue {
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

    /// Decrypts the value, and tells whether it was encrypted under the current key.
    fn open(&self, ring: &KeyRing) -> Result<(String, bool)> {
        open(ring, &self.place(), &self.text)
    }

    fn replace(&self, database: &mut Database, ring: &KeyRing, plain: &str) -> Result<usize> {
        let encrypted = ring.encrypt(&self.place(), plain)?;
        Ok(match &self.input {
            Some(name) => diesel::update(link_inputs::table.find((self.id, name)))
                .set(link_inputs::value.eq(encrypted))
                .execute(database)?,
            None => diesel::update(submissions::table.find(self.id))
                .set(submissions::secrets.eq(encrypted))
                .execute(database)?,
        })
    }
}

/// An encrypted value is bound to this text, so the text can never change.
pub(super) fn input_place(link: i64, name: &str) -> String {
    format!("link {link} {name}")
}

pub(super) fn run_place(submission: i64) -> String {
    format!("run {submission}")
}

fn open(ring: &KeyRing, place: &str, encrypted: &str) -> Result<(String, bool)> {
    ring.decrypt(place, encrypted).ok_or_else(|| {
        Code::Unexpected.because(format_args!(
            "no key opens {place}: it was encrypted with another, or has been altered. Put the old key back as a \
             further line of the key file, or the old password under ladle.repository.old_password"
        ))
    })
}
