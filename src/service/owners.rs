//! A job runs as its owner, whoever starts it. This says who that is, and keeps the job's folders when that changes.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tracing::info;

use super::audit::Event;
use super::binding::Authority;
use super::rights::Operation;
use super::runs::RunKey;
use super::{Result, Service, names, who};
use crate::data::access::{Resource, ResourceKind};
use crate::data::caller::Caller;
use crate::data::fault::Code;
use crate::data::home::{FixedHome, Home};
use crate::data::json::texts_in;
use crate::data::stamp::Stamp;
use crate::repository::StoredJob;
use crate::runner::job_members;
use crate::storage;

/// Ends each obstacle that only a deliberate approval clears.
pub const APPROVAL: &str =
    "It runs as its owner, who must check it, and save it in the console or send it to /api/v1 without its obstacle";
const MAX_OBSTACLE_BYTES: usize = 8000;

impl Service {
    /// Who a job acts as. Only the owner's own request brings their tickets, and the groups that their login has proved.
    pub(super) fn owner_of(&self, job: &StoredJob, caller: &Caller) -> Caller {
        let user = job.created.user.clone();
        let mut owner = if caller.user == user { caller.clone() } else { Caller { user, ..Caller::default() } };
        owner.is_the_server = owner.user.is_none() && self.trusts_ownerless_jobs;
        if let Home::Fixed(home) = &job.content.home {
            owner.home = Some(home.clone());
        }
        owner
    }

    /// The obstacle of a job that someone has changed who may not act as its owner.
    pub(super) fn needs_approval(changer: Option<&str>, what: &str) -> String {
        format!("{} has changed {what}. {APPROVAL}", who(changer))
    }

    /// Keeps the earlier changes in sight, while they fit.
    pub(super) fn joined_obstacles(earlier: Option<&str>, latest: &str) -> String {
        let all = earlier.map_or_else(|| latest.to_owned(), |earlier| format!("{earlier}; {latest}"));
        if all.len() > MAX_OBSTACLE_BYTES {
            format!("other users have changed much of this job. {APPROVAL}")
        } else {
            all
        }
    }

    /// An administrator may give a link or a job to anyone. Others may move it between the users that they act for.
    pub fn authorize_change_of_owner(
        &self,
        kind: ResourceKind,
        id: i64,
        new_owner: &str,
        caller: &Caller,
    ) -> Result<Event> {
        let event = Event { operation: "chown", ..self.authorize(caller, Operation::Update, kind, id)? };
        names::check_user(new_owner)?;
        let rights = self.rights(caller)?;
        if !rights.stand_for(self.owner(kind, id)?.as_deref())
            || !rights.stand_for(Some(&self.groups.user_named(new_owner)?))
        {
            return Err(self.deny(caller, &event, "only an administrator may change the owner to another user"));
        }
        Ok(event)
    }

    pub fn acts_for(&self, owner: Option<&str>, caller: &Caller) -> Result<bool> {
        Ok(self.rights(caller)?.stand_for(owner))
    }

    /// A schedule or a saved job runs with no approval in between, so only its owner may change it.
    pub(super) fn expect_owner_if_unattended(&self, id: i64, caller: &Caller, event: &Event) -> Result<()> {
        if self.repository.find_schedule(id)?.is_some() || self.repository.find_saved_job_of(id)?.is_some() {
            self.expect_owner(id, caller, event)?;
        }
        Ok(())
    }

    /// A folder that a job has kept in the shared root can have the name of a user, whose own root it then is.
    pub(super) fn expect_no_others_root(&self, job: &StoredJob) -> Result<()> {
        let Home::Fixed(FixedHome { is_shared: true, local_paths, .. }) = &job.content.home else { return Ok(()) };
        if local_paths.is_empty() {
            return Ok(());
        }
        for kind in [ResourceKind::Link, ResourceKind::Job] {
            for user in self.repository.find_ownerships(kind)?.into_values().filter_map(|found| found.owner) {
                if Some(&user) != job.created.user.as_ref() && local_paths.iter().any(|path| path.starts_with(&user)) {
                    return Err(Code::AccessDenied.because(format_args!(
                        "this job has kept a path in files/{user}, which is now the local root of the user {user}. \
                         Move its files into its owner's root, and create the job again"
                    )));
                }
            }
        }
        Ok(())
    }

    pub(super) fn owner(&self, kind: ResourceKind, id: i64) -> Result<Option<String>> {
        Ok(self.repository.find_ownership(Resource::one(kind, id))?.and_then(|found| found.owner))
    }

    pub fn change_owner(&self, kind: ResourceKind, id: i64, new_owner: &str, caller: &Caller) -> Result<()> {
        let event = self.authorize_change_of_owner(kind, id, new_owner, caller)?;
        let new_owner = &self.groups.user_named(new_owner)?;
        let old_owner = self.owner(kind, id)?;
        if kind == ResourceKind::Link {
            self.repository.set_link_owner(id, new_owner)?;
        } else {
            // Recovery acts as the owner too.
            let _slot = self.runs.claim(RunKey::Job(id), Code::JobInUse)?;
            if !self.repository.find_unfinished_submissions(Some(id))?.is_empty() {
                return Err(Code::JobInUse.because(format_args!("the last run of job {id} is not recovered yet")));
            }
            let job = self.stored_job(id)?;
            let home =
                if matches!(job.content.home, Home::Fixed(_)) { job.content.home } else { self.fixed(job, false) };
            self.repository.set_job_owner(id, new_owner, &home)?;
        }
        self.audit.done(caller, &event, format_args!("from {} to {new_owner}", who(old_owner.as_deref())));
        Ok(())
    }

    /// Settles the jobs from a time when all users shared a local root, and a job ran as whoever started it.
    pub(super) fn fix_shared_homes(&self) -> Result<()> {
        if self.site.home_of_a_new_job() == Home::Shared {
            return Ok(());
        }
        for job in self.repository.find_jobs()?.into_iter().filter(|job| job.content.home == Home::Shared) {
            let id = job.id;
            let editor = Caller { user: job.updated.user.clone(), ..Caller::default() };
            // Before LOCAL became the default, a name proved nothing.
            if !self.trusts_ownerless_jobs && !self.acts_for(job.created.user.as_deref(), &editor)? {
                let obstacle = Self::needs_approval(editor.name(), "this job");
                self.repository.add_obstacle(id, &obstacle, Stamp::now(None).epoch_ms)?;
            }
            let home = if self.site.has_default_roots { self.fixed(job, true) } else { Home::Owners };
            if let Home::Fixed(FixedHome { local_paths, .. }) = &home
                && !local_paths.is_empty()
            {
                info!("Job {id} keeps {local_paths:?} in the folder that all users shared");
            }
            self.repository.set_home(id, &home)?;
        }
        Ok(())
    }

    /// The home in which a job keeps the paths that it has now.
    fn fixed(&self, mut job: StoredJob, is_shared: bool) -> Home {
        let mut home = FixedHome { user: job.created.user.clone(), is_shared, local_paths: vec![PathBuf::new()] };
        job.content.home = Home::Fixed(home.clone());
        // The owner's rights are checked at each start, and must not decide where the job's folders are.
        let owner = Caller { is_the_server: true, ..self.owner_of(&job, &Caller::default()) };
        let event = Event::new("get", "job", job.id);
        let authority = Authority { caller: &owner, event: &event, is_stored: true };
        // A job that is not valid now keeps its folders for the time after its correction.
        let bound =
            self.bind(&job.content.job.above_its_dates(), authority).ok().filter(|bound| !bound.job.tables.is_empty());
        let spec = bound.and_then(|bound| {
            if bound.job.one_commit {
                return job_members::check(&bound.job, &self.site_for(&bound, &owner)).ok();
            }
            let mut spec = bound.ends().ok()?;
            for url in spec.urls() {
                *url = self.site.locate(url, &bound.job.hadoop, &owner).unwrap_or_default();
            }
            Some(spec)
        });
        let definition = &job.content.job;
        let described = json!([spec, definition.source, definition.target, definition.mask_key]);
        home.local_paths = self.local_paths_in(&described, &owner);
        Home::Fixed(home)
    }

    /// The folders, SQLite databases, password files and certificates that `described` names under the owner's root.
    fn local_paths_in(&self, described: &Value, owner: &Caller) -> Vec<PathBuf> {
        let access = self.site.local_access(owner);
        let real = |path: &str| storage::permitted_path(Path::new(path), &access).ok();
        let Some(root) = real("") else { return Vec::new() };
        let path_of = |text: &str| match ["file://", "jdbc:sqlite:file:", "jdbc:sqlite:"]
            .iter()
            .find_map(|start| text.strip_prefix(start))
        {
            Some(path) => real(path),
            None => real(text).filter(|path| path.is_file()),
        };
        let below_root = |path: PathBuf| path.strip_prefix(&root).ok().map(Path::to_owned);
        let mut paths: Vec<_> = texts_in(described).into_iter().filter_map(path_of).filter_map(below_root).collect();
        // The whole root would hold the files of other users, or of other jobs.
        paths.retain(|path| !path.as_os_str().is_empty());
        paths.sort();
        paths.dedup();
        paths
    }
}
