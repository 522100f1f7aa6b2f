//! Loads a table in one transaction. Many threads encode, and take turns at the one connection.

use std::sync::{Arc, Mutex, PoisonError};

use tracing::warn;

use super::tables::JobConnection;
use super::{Savepoint, Session, two_phase};
use crate::connectors::shared::manifest::FileFacts;
use crate::connectors::shared::rehearsal::Rehearsal;
use crate::connectors::{Adoption, Environment, Load, Receipt, Writer};
use crate::data::batch::Batch;
use crate::data::control::{Control, lock};
use crate::data::error::{Error, ErrorKind, Result};
use crate::data::memory::LARGE_BYTES;
use crate::formats::checksum;
use crate::formats::checksum::Checksum;

pub trait RowEncoder: Send + Sync {
    type Encoded: Default + Send;
    /// Overwrites `encoded`, and returns its size in bytes.
    fn encode(&self, batch: &Batch, encoded: &mut Self::Encoded) -> Result<usize>;
}

/// For a scan that needs no answer from the database.
pub fn only_encoding<E: RowEncoder + 'static>(encoder: E) -> Box<dyn Load> {
    Rehearsal::of(move |batch| {
        encoder.encode(batch, &mut E::Encoded::default())?;
        Ok(())
    })
}

/// An open transaction on one connection. Its rows show only after `commit`, and closing the connection undoes them.
pub trait Transaction<Encoded>: Send {
    /// As [`Load::recovery_record`].
    fn recovery_record(&self) -> serde_json::Value;
    /// Sends the encoded rows of `batch`, in order. The database may report a bad row only at a later call.
    fn send(&mut self, encoded: &Encoded, batch: &Batch) -> Result<()>;
    /// Its connection, where a savepoint can take back rows that it has sent.
    fn undoable(&mut self) -> Option<&mut dyn Session>;
    /// Has the database check all that was sent. After a refusal, those rows no longer count.
    fn flush(&mut self) -> Result<()>;
    /// `Some` if it can insert the rows of another table when it is prepared. If that table has the column
    /// [`ROW_NUMBER`](super::sent_rows::ROW_NUMBER), an error's row is the number of the row that was refused.
    fn adoption(&mut self) -> Option<&mut dyn Adoption> {
        None
    }
    /// Adds to an error of `send`, `flush` or `prepare` what only this database can tell of its cause.
    fn explain(&mut self, error: Error) -> Error {
        error
    }
    /// As [`Load::prepare`]: it flushes, and has every constraint checked.
    fn prepare(&mut self) -> Result<()>;
    /// As [`Load::into_connection`].
    fn into_connection(self) -> Option<Box<dyn JobConnection>>
    where
        Self: Sized,
    {
        None
    }
    /// As [`Load::commit`].
    fn commit(&mut self) -> Result<()>;
    /// As [`Load::abort`]. It need only end what closing the connection would not.
    fn abort(&mut self) -> Result<()>;
}

pub struct TableLoad<E, T> {
    encoder: E,
    /// The transaction, and its first error, which is the cause of all later ones.
    transaction: Mutex<(T, Option<Error>)>,
    control: Arc<Control>,
    allows_rejects: bool,
    /// Whether other transactions of the run load the same table.
    is_a_branch: bool,
}

impl<E: RowEncoder + 'static, T: Transaction<E::Encoded> + 'static> TableLoad<E, T> {
    pub fn boxed(encoder: E, mut transaction: T, environment: &Environment) -> Box<dyn Load> {
        let control = Arc::clone(&environment.context.control);
        let allows_rejects = environment.codec_context.rejects.are_allowed();
        if allows_rejects && transaction.undoable().is_none() && !environment.codec_context.losses.is_scan() {
            warn!("A row that the database refuses still fails this run: only a plain insert can be taken back alone.");
        }
        let is_a_branch = environment.options.safeguards.two_phase_commit;
        Box::new(Self { encoder, transaction: Mutex::new((transaction, None)), control, allows_rejects, is_a_branch })
    }
}

impl<E: RowEncoder, T: Transaction<E::Encoded>> TableLoad<E, T> {
    fn in_turn<R>(&self, work: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        let (transaction, failure) = &mut *lock(&self.transaction);
        if let Some(first) = failure {
            return Err(first.clone());
        }
        work(transaction).map_err(|error| {
            let mut error = transaction.explain(error);
            if self.is_a_branch {
                error = two_phase::explain_wait(error);
            }
            failure.insert(error).clone()
        })
    }

    fn transaction(&mut self) -> &mut T {
        &mut self.transaction.get_mut().unwrap_or_else(PoisonError::into_inner).0
    }
}

impl<E: RowEncoder, T: Transaction<E::Encoded>> Load for TableLoad<E, T> {
    fn recovery_record(&self) -> serde_json::Value {
        lock(&self.transaction).0.recovery_record()
    }

    fn writer(&self, part: usize) -> Result<Box<dyn Writer + '_>> {
        Ok(Box::new(TableWriter {
            load: self,
            encoded: E::Encoded::default(),
            part,
            rows: 0,
            checksum: Checksum::default(),
        }))
    }

    fn adoption(&mut self) -> Option<&mut dyn Adoption> {
        self.transaction().adoption()
    }

    fn prepare(&mut self, _receipts: &[Receipt]) -> Result<()> {
        let transaction = self.transaction();
        transaction.prepare().map_err(|error| transaction.explain(error))
    }

    fn into_connection(self: Box<Self>) -> Option<Box<dyn JobConnection>> {
        self.transaction.into_inner().unwrap_or_else(PoisonError::into_inner).0.into_connection()
    }

    fn commit(&mut self) -> Result<()> {
        self.transaction().commit()
    }

    fn abort(&mut self) -> Result<()> {
        self.transaction().abort()
    }
}

struct TableWriter<'a, E: RowEncoder, T> {
    load: &'a TableLoad<E, T>,
    encoded: E::Encoded,
    part: usize,
    rows: u64,
    checksum: Checksum,
}

/// Gives the database's refusal of some row, after which the transaction is as it was.
fn send_alone<E>(transaction: &mut impl Transaction<E>, encoded: &E, batch: &Batch) -> Result<Option<Error>> {
    savepoint(transaction, Savepoint::Set)?;
    let mut refusal = None;
    if let Err(error) = transaction.send(encoded, batch).and_then(|()| transaction.flush()) {
        if !error.is_about_values {
            return Err(error);
        }
        savepoint(transaction, Savepoint::Undo)?;
        refusal = Some(error);
    }
    savepoint(transaction, Savepoint::Release)?;
    Ok(refusal)
}

fn savepoint<E>(transaction: &mut impl Transaction<E>, step: Savepoint) -> Result<()> {
    match transaction.undoable() {
        Some(session) => session.savepoint(step),
        None => Ok(()),
    }
}

impl<E: RowEncoder, T: Transaction<E::Encoded>> Writer for TableWriter<'_, E, T> {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        let bytes = self.load.encoder.encode(batch, &mut self.encoded)?;
        let mut sum = Checksum::default();
        sum.add(checksum::of_rows(&batch.arrays, batch.rows));
        let send = |transaction: &mut T| {
            if self.load.allows_rejects && transaction.undoable().is_some() {
                return send_alone(transaction, &self.encoded, batch);
            }
            transaction.send(&self.encoded, batch)?;
            Ok(None)
        };
        let refusal = self.load.in_turn(send)?;
        if bytes > LARGE_BYTES {
            // The room of a large row is counted only while the row is written.
            self.encoded = E::Encoded::default();
        }
        if let Some(refusal) = refusal {
            // Whoever finds the row by halves knows its place.
            return Err(refusal.without_place().with_kind(ErrorKind::Value).about_row(0));
        }
        self.load.control.add_bytes(bytes as u64);
        self.rows += batch.rows as u64;
        self.checksum.add([sum.0]);
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Receipt> {
        if self.load.is_a_branch {
            // An open statement can hold a lock that the others need, such as that of MySQL's AUTO_INCREMENT.
            self.load.in_turn(Transaction::flush)?;
        }
        let file = FileFacts { rows: self.rows, checksum: Some(self.checksum), ..FileFacts::default() };
        Ok(Receipt::new(self.part, vec![file]))
    }
}
