//! One run's way through a folder that others use too: stage, lock, record, commit, clean up.
//!
//! `docs/architecture.md` says why this order is safe.

use std::sync::{Arc, Mutex};

use tracing::debug;
use uuid::Uuid;

use super::markers::{Kind, Lease, Marker};
use super::record::{self, Record};
use super::stage::Stage;
use super::{deletions, jobs, lock, settle};
use crate::data::control::{self, Control};
use crate::data::error::{Error, Result};
use crate::storage::FileSystem;

pub struct StagedRun {
    files: Arc<dyn FileSystem>,
    pub stage: Stage,
    /// Taken by [`Self::claim`], or else when the stage is opened.
    running: Mutex<Option<Lease>>,
    is_open: Mutex<bool>,
    lock: Option<Lease>,
    record: Option<Record>,
    /// Whether the staged files cannot be published under their names, so that no run should resume them.
    needs_other_names: bool,
    /// Whether the stage lies in a job's, which has the leases and the record.
    is_part_of_job: bool,
}

impl StagedRun {
    /// A run with a new stage in `folder`. Nothing is written yet.
    pub fn inside(files: &Arc<dyn FileSystem>, folder: &str) -> Self {
        Self::at(files, Stage::inside(folder, &Uuid::new_v4().to_string()))
    }

    pub fn at(files: &Arc<dyn FileSystem>, stage: Stage) -> Self {
        Self::new(files, stage, None)
    }

    fn new(files: &Arc<dyn FileSystem>, stage: Stage, running: Option<Lease>) -> Self {
        let running = Mutex::new(running);
        Self {
            files: Arc::clone(files),
            stage,
            running,
            is_open: Mutex::new(false),
            lock: None,
            record: None,
            needs_other_names: false,
            is_part_of_job: false,
        }
    }

    pub fn part_of_job(files: &Arc<dyn FileSystem>, stage: Stage) -> Self {
        Self { is_part_of_job: true, is_open: Mutex::new(true), ..Self::new(files, stage, None) }
    }

    /// Takes a stage that is handed from run to run. `None` if another run uses it, or it has a commit to settle.
    pub fn claim(files: &Arc<dyn FileSystem>, stage_folder: &str) -> Result<Option<Self>> {
        let stage = Stage { folder: stage_folder.to_owned(), ..Stage::inside("", "") };
        let lease = Lease::take(files, &stage, Kind::Running)?;
        let outcome = is_free(files.as_ref(), &stage, &lease);
        if matches!(outcome, Ok(true)) {
            return Ok(Some(Self::new(files, stage, Some(lease))));
        }
        let released = lease.release();
        outcome.and(released).map(|()| None)
    }

    /// Makes the stage, and removes those of dead runs beside it. Only the first call does anything.
    pub fn open(&self) -> Result<()> {
        let mut is_open = control::lock(&self.is_open);
        if *is_open {
            return Ok(());
        }
        let files = self.files.as_ref();
        let mut running = control::lock(&self.running);
        if running.is_none() {
            *running = Some(Lease::take(&self.files, &self.stage, Kind::Running)?);
            match files.list(self.stage.parent()) {
                Ok(entries) => {
                    if let Some(now_ms) = running.as_ref().and_then(|lease| lease.renewed_ms(&entries)) {
                        settle::sweep(files, &self.stage, &entries, now_ms);
                    }
                }
                // A user may be allowed to write to a folder, and not to list it.
                Err(error) => debug!("No leftovers are looked for: {error}"),
            }
        }
        files.make_folder(&record::folder_in(&self.stage.folder))?;
        *is_open = true;
        Ok(())
    }

    /// Moves the stage into a target that another run has created meanwhile, since all runs look for commits there.
    pub fn move_into(&mut self, target: &str) -> Result<()> {
        let stage = Stage::inside(target, &Uuid::new_v4().to_string());
        let lease = Lease::take(&self.files, &stage, Kind::Running)?;
        let moved = self.files.rename(&self.stage.folder, &stage.folder).and_then(|()| self.check_leases());
        let unused = Self::new(&self.files, stage, Some(lease));
        match moved {
            Ok(()) => std::mem::replace(self, unused).release(),
            Err(error) => unused.remove().and(Err(error)),
        }
    }

    /// Waits for the lock of the folder that holds the stage. That folder is then whole, and no other run changes it.
    pub fn lock(&mut self, control: &Control) -> Result<()> {
        self.lock = Some(lock::take(&self.files, &self.stage, control)?);
        Ok(())
    }

    /// Writes down the stage's moves. From here on, a run that takes the lock over settles them.
    pub fn record(&mut self) -> Result<()> {
        if self.is_part_of_job {
            return self.files.sync_folder(&self.stage.folder);
        }
        if deletions::could_hit(self.files.as_ref(), &self.stage)? {
            self.needs_other_names = true;
            let url = self.files.url(self.stage.parent());
            let reason = format!("a run that was cut off may still delete files in {}", url.escape_debug());
            return Err(Error::storage(reason).transient());
        }
        let record = *self.record.insert(Record::of(&self.stage));
        if record == Record::Creation {
            // The stage is open to those who can write the folder above, and the new target must not be.
            for target in &self.stage.publish {
                self.files.unshare(&target.from)?;
            }
        }
        record.write(self.files.as_ref(), &self.stage)?;
        self.check_leases()
    }

    /// For moves that lead out of the locked folder, which no other run may settle. None removes a stage without a lease.
    pub fn leave_to_journal(&mut self) -> Result<()> {
        self.check_leases()?;
        control::lock(&self.running).take().map_or(Ok(()), Lease::release)
    }

    pub fn commit(&self) -> Result<()> {
        let files = self.files.as_ref();
        if !files.has_renames() {
            // Whoever revokes the lock looks for this mark afterwards, and finishes the commit only if it is there.
            self.stage.begin(files)?;
            self.check_leases()?;
        }
        let committed = deletions::announce(files, &self.stage, &self.stage, || self.stage.commit(files));
        let Err(error) = committed else { return Ok(()) };
        if error.is_transient {
            return Err(error);
        }
        self.check_leases()?;
        if self.record == Some(Record::Creation)
            && let Some(only) = self.stage.publish.first()
            && files.exists(&only.to)?
            && files.exists(&only.from)?
        {
            let url = files.url(&only.to);
            return Err(Error::storage(format!("another run has just created {}", url.escape_debug())).transient());
        }
        Err(error)
    }

    fn check_leases(&self) -> Result<()> {
        for lease in control::lock(&self.running).iter().chain(&self.lock) {
            if !lease.is_kept()? {
                let url = self.files.url(self.stage.parent());
                let reason = "another run has taken this one for dead";
                return Err(Error::storage(format!("the lock on {} is lost: {reason}", url.escape_debug())).transient());
            }
        }
        Ok(())
    }

    /// Removes the stage and the markers, before the commit or after the journal has recorded it.
    pub fn remove(&self) -> Result<()> {
        let files = self.files.as_ref();
        let has_lease = match control::lock(&self.running).as_ref() {
            Some(lease) => lease.is_kept()?,
            None => false,
        };
        if !has_lease {
            return remove_leftovers(&self.files, &self.stage, false);
        }
        self.remove_record()?;
        jobs::leave(files, &self.stage)?;
        files.remove(&self.stage.folder)?;
        // The lock expires sooner than the lease, so another run may have settled the commit during a pause.
        if let Some(lock) = &self.lock
            && !lock.is_kept()?
        {
            for outcome in [Kind::Committed, Kind::Undone] {
                files.remove(&outcome.path(&self.stage))?;
            }
        }
        self.release()
    }

    /// Leaves the stage for a run that will resume this one.
    pub fn keep(&self) -> Result<()> {
        if self.needs_other_names {
            return self.remove();
        }
        if self.check_leases().is_err() {
            return remove_leftovers(&self.files, &self.stage, true);
        }
        self.remove_record()?;
        self.release()
    }

    /// A stage that has its record and lacks its files would pass for one that has committed.
    fn remove_record(&self) -> Result<()> {
        let Some(record) = self.record else { return Ok(()) };
        self.files.remove(&record.path(&self.stage.folder))
    }

    fn release(&self) -> Result<()> {
        if self.lock.is_some() {
            self.files.remove(&Kind::Lock.path(&self.stage))?;
        }
        self.files.remove(&Kind::Running.path(&self.stage))
    }
}

fn is_free(files: &dyn FileSystem, stage: &Stage, lease: &Lease) -> Result<bool> {
    let entries = files.list(stage.parent())?;
    let Some(now_ms) = lease.renewed_ms(&entries) else { return Ok(false) };
    let is_rival = |marker: &Marker| {
        marker.kind == Kind::Running && marker.stage.folder == stage.folder && marker.stage.run != stage.run
    };
    if Marker::all(stage.parent(), &entries).iter().any(|it| is_rival(it) && !it.has_expired(files, now_ms)) {
        return Ok(false);
    }
    // This revokes the leases of the stage's earlier runs.
    settle::sweep(files, stage, &entries, now_ms);
    for record in Record::ALL {
        if record.read(files, &stage.folder)?.is_some() {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Settles the commit of the caller's own run, which has ended. `None` if nothing is left to tell its outcome.
pub fn settle_own(files: &Arc<dyn FileSystem>, stage: &Stage, control: &Control) -> Result<Option<Kind>> {
    if !files.exists(stage.parent())? {
        return Ok(None);
    }
    // Another run may have noted the outcome, and died before it removed the record.
    if let Some(outcome) = settle::outcome(files.as_ref(), stage)?
        && find_recorded(files.as_ref(), stage)?.is_none()
    {
        return Ok(Some(outcome));
    }
    let record = Record::of(stage);
    let settle_stage = || -> Result<()> {
        while let Some(folder) = find_recorded(files.as_ref(), stage)? {
            settle::settle(files.as_ref(), &folder, record, stage)?;
        }
        Ok(())
    };
    if record == Record::Commit {
        // Its run is known to have ended, so there is no need to wait until the lock expires.
        files.remove(&Kind::Lock.path(stage))?;
        let lock = lock::take(files, stage, control)?;
        let settled = settle_stage();
        settled.and(lock.release())?;
    } else {
        settle_stage()?;
    }
    settle::outcome(files.as_ref(), stage)
}

/// Where the run's stage is now, if it still has its record.
fn find_recorded(files: &dyn FileSystem, stage: &Stage) -> Result<Option<String>> {
    let has_record = |folder: &str| -> Result<bool> {
        Ok(Record::of(stage).read(files, folder)?.is_some_and(|recorded| recorded.run == stage.run))
    };
    if has_record(&stage.folder)? {
        return Ok(Some(stage.folder.clone()));
    }
    let entries = match files.list(stage.parent()) {
        // No run can have found the stage in a folder that cannot be listed.
        Err(error) if !error.is_transient && Record::of(stage) == Record::Creation => return Ok(None),
        entries => entries?,
    };
    for folder in settle::folders_of(stage, &entries) {
        if has_record(&folder)? {
            return Ok(Some(folder));
        }
        if !files.exists(&folder)? {
            // Another run has just taken it.
            return find_recorded(files, stage);
        }
    }
    Ok(None)
}

/// Removes what the caller's own run has left, once its journal needs none of that.
pub fn remove_leftovers(files: &Arc<dyn FileSystem>, stage: &Stage, will_be_resumed: bool) -> Result<()> {
    // HDFS refuses to remove a missing file from a folder that the user cannot write.
    let remove = |path: &str| if files.exists(path)? { files.remove(path) } else { Ok(()) };
    for record in Record::ALL {
        // A later run may have a resumable stage by now.
        if !stage.is_resumable() || record.read(files.as_ref(), &stage.folder)?.is_some_and(|it| it.run == stage.run) {
            remove(&record.path(&stage.folder))?;
        }
    }
    jobs::leave(files.as_ref(), stage)?;
    if !stage.is_resumable() {
        remove(&stage.folder)?;
    }
    for kind in Kind::ALL {
        remove(&kind.path(stage))?;
    }
    if stage.is_resumable() && !will_be_resumed {
        remove_unless_in_use(files, &stage.folder)?;
    }
    Ok(())
}

/// Removes a resumable stage, unless a run is using it.
pub fn remove_unless_in_use(files: &Arc<dyn FileSystem>, stage_folder: &str) -> Result<()> {
    if files.exists(stage_folder)?
        && let Some(run) = StagedRun::claim(files, stage_folder)?
    {
        files.remove(stage_folder)?;
        run.release()?;
    }
    Ok(())
}
