//! Every input of a link is encrypted, since a password can sit in a URL or a property too. So are a run's secrets,
//! a schedule that has webhooks, and a report that can hold values from rows.

use std::fmt::{self, Display};

use diesel::connection::SimpleConnection;
use diesel::prelude::*;
use tracing::info;

use super::schema::{link_inputs, schedules, sealing, submissions};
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
            let ring = KeyRing::load(settings, &salt, values.iter().all(EncryptedValue::is_plain))?;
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
                Database::Postgres(postgres) => {
                    postgres.batch_execute("VACUUM FULL link_inputs, schedules, submissions")?
                }
            }
            info!("Encrypted {rewritten} inputs under the current key. Older keys are needed only for backups now");
        }
        Ok(())
    }

    fn ring(&self) -> Result<&KeyRing> {
        self.ring.as_ref().ok_or_else(|| failed("it has not been unlocked"))
    }

    pub(super) fn encrypt(&self, place: &Place, plain: &str) -> Result<String> {
        Ok(self.ring()?.encrypt(&place.to_string(), plain)?)
    }

    pub(super) fn decrypt(&self, place: &Place, encrypted: &str) -> Result<String> {
        Ok(open(self.ring()?, place, encrypted)?.0)
    }

    /// A schedule or a report as it is stored.
    pub(super) fn stored_json(&self, place: &Place, json: String) -> Result<String> {
        if holds_secrets(&json) { self.encrypt(place, &json) } else { Ok(json) }
    }

    pub(super) fn read_json(&self, place: &Place, stored: String) -> Result<String> {
        if stored.starts_with('{') { Ok(stored) } else { self.decrypt(place, &stored) }
    }
}

/// Whether a schedule has a webhook, or a report has an error or rejected rows.
fn holds_secrets(json: &str) -> bool {
    let fields: serde_json::Value = serde_json::from_str(json).unwrap_or_default();
    let is_set = |path: &&str| fields.pointer(path).is_some_and(|it| !it.is_null());
    let mut tables = fields["tables"].as_array().into_iter().flatten();
    ["/on_success", "/on_failure", "/error", "/rejects/0"].iter().any(is_set)
        || tables.any(|table| !table["error"].is_null())
}

/// Where an encrypted value is kept.
pub(super) enum Place {
    /// By the link's id and the input's name.
    Input(i64, String),
    RunSecrets(i64),
    Report(i64),
    Schedule(i64),
}

/// An encrypted value is bound to this text, so the text can never change.
impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input(link, name) => write!(f, "link {link} {name}"),
            Self::RunSecrets(run) => write!(f, "run {run}"),
            Self::Report(run) => write!(f, "the report of run {run}"),
            Self::Schedule(job) => write!(f, "the schedule of job {job}"),
        }
    }
}

struct EncryptedValue {
    place: Place,
    text: String,
}

impl EncryptedValue {
    /// Also the schedules and reports that a release has stored in clear, and that must be encrypted.
    fn all(database: &mut Database) -> Result<Vec<Self>> {
        let inputs: Vec<(i64, String, String)> = link_inputs::table.load(database)?;
        let mut all: Vec<_> =
            inputs.into_iter().map(|(id, name, text)| Self { place: Place::Input(id, name), text }).collect();
        let unfinished = submissions::table.filter(diesel::dsl::not(submissions::finished));
        let runs: Vec<(i64, Option<String>)> =
            unfinished.select((submissions::id, submissions::secrets)).load(database)?;
        all.extend(runs.into_iter().filter_map(|(id, text)| Some(Self { place: Place::RunSecrets(id), text: text? })));

        let report = submissions::report;
        let may_hold_rows =
            report.not_like("{%").or(report.like(r#"%"rejects":[{%"#)).or(report.like(r#"%"error":{%"#));
        let reports: Vec<(i64, String)> = submissions::table
            .filter(may_hold_rows)
            .select((submissions::id, report.assume_not_null()))
            .load(database)?;
        let stored: Vec<(i64, String)> =
            schedules::table.select((schedules::job_id, schedules::schedule)).load(database)?;
        let reports = reports.into_iter().map(|(id, text)| Self { place: Place::Report(id), text });
        let stored = stored.into_iter().map(|(id, text)| Self { place: Place::Schedule(id), text });
        all.extend(reports.chain(stored).filter(|value| !value.is_plain() || holds_secrets(&value.text)));
        Ok(all)
    }

    /// An input never counts as plain: whoever could write one would get the link's password sent to it.
    fn is_plain(&self) -> bool {
        matches!(self.place, Place::Report(_) | Place::Schedule(_)) && self.text.starts_with('{')
    }

    /// Decrypts the value, and tells whether it was encrypted under the current key.
    fn open(&self, ring: &KeyRing) -> Result<(String, bool)> {
        if self.is_plain() { Ok((self.text.clone(), false)) } else { open(ring, &self.place, &self.text) }
    }

    fn replace(&self, database: &mut Database, ring: &KeyRing, plain: &str) -> Result<usize> {
        let encrypted = ring.encrypt(&self.place.to_string(), plain)?;
        Ok(match &self.place {
            Place::Input(id, name) => diesel::update(link_inputs::table.find((id, name)))
                .set(link_inputs::value.eq(encrypted))
                .execute(database)?,
            Place::RunSecrets(id) => {
                diesel::update(submissions::table.find(id)).set(submissions::secrets.eq(encrypted)).execute(database)?
            }
            Place::Report(id) => {
                diesel::update(submissions::table.find(id)).set(submissions::report.eq(encrypted)).execute(database)?
            }
            Place::Schedule(id) => {
                diesel::update(schedules::table.find(id)).set(schedules::schedule.eq(encrypted)).execute(database)?
            }
        })
    }
}

fn open(ring: &KeyRing, place: &Place, encrypted: &str) -> Result<(String, bool)> {
    ring.decrypt(&place.to_string(), encrypted).ok_or_else(|| {
        Code::Unexpected.because(format_args!(
            "no key opens {place}: it was encrypted with another, or has been altered. Put the old key back as a \
             further line of the key file, or the old password under ladle.repository.old_password"
        ))
    })
}
