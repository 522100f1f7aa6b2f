//! Disabling a user, making one a service account, and handing their links and jobs to another.

use std::sync::Arc;

use super::audit::Event;
use super::runs::{RunKey, StopRequest};
use super::{Result, Service, names};
use crate::data::access::ResourceKind;
use crate::data::account::Account;
use crate::data::caller::Caller;
use crate::data::control::lock;
use crate::data::stamp::Stamp;
use crate::repository::Accounts;

impl Service {
    pub fn accounts(&self, caller: &Caller) -> Result<Arc<Accounts>> {
        self.expect_administrator(caller, &Event::new("get", "user", ""), "list the users")?;
        self.repository.find_accounts()
    }

    /// Disabling also pauses the user's schedules, and stops their runs.
    pub fn set_account(&self, name: &str, account: &Account, caller: &Caller) -> Result<()> {
        let event = Event::new(if account.disabled { "disable" } else { "update" }, "user", name).named(Some(name));
        self.expect_administrator(caller, &event, "change a user")?;
        names::check_user(name)?;
        let name = &*self.groups.user_named(name)?;
        for group in &account.managed_by {
            names::check_principal(group)?;
        }
        if account.disabled && [caller.name(), caller.real_user.as_deref()].contains(&Some(name)) {
            return Err(self.deny(caller, &event, "you cannot disable yourself. Ask another administrator"));
        }
        let before = self.repository.find_accounts()?.get(name).and_then(|account| account.disabled_at);
        let disabled_at = if account.disabled { Some(Stamp::now(None).epoch_ms) } else { before };
        self.repository.put_account(name, &Account { disabled_at, ..account.clone() })?;
        *lock(&self.last_accounts) = None;
        self.audit.done(caller, &event, serde_json::json!(account));
        if account.disabled {
            self.end_work_of(name, caller)?;
        }
        Ok(())
    }

    fn end_work_of(&self, user: &str, caller: &Caller) -> Result<()> {
        let jobs = self.owned_by(ResourceKind::Job, user)?;
        let _scheduling = lock(&self.scheduling);
        for &id in &jobs {
            if let Some(state) = self.repository.find_schedule(id)?.filter(|state| !state.schedule.paused) {
                self.repository.put_schedule(&state.paused())?;
                self.audit.done(caller, &self.event_about("schedule", ResourceKind::Job, id), "paused");
            }
        }
        for submission in self.repository.find_unfinished_submissions(None)? {
            let is_theirs = match submission.job_id {
                Some(id) => jobs.contains(&id),
                None => submission.created.user.as_deref() == Some(user),
            };
            if is_theirs
                && submission.status.is_running()
                && let Some(run) = self.runs.find(RunKey::of(&submission))
            {
                run.stop(StopRequest::Caller(caller.user.clone()));
            }
        }
        Ok(())
    }

    /// Gives all that one user owns to another, and counts the links and the jobs. It can be repeated.
    pub fn hand_over(&self, from: &str, to: &str, caller: &Caller) -> Result<[usize; 2]> {
        let event = Event::new("chown", "user", from).named(Some(from));
        self.expect_administrator(caller, &event, "hand a user's links and jobs over")?;
        names::check_user(to)?;
        let to = &self.groups.user_named(to)?;
        let mut counts = [0; 2];
        for (kind, count) in [ResourceKind::Link, ResourceKind::Job].into_iter().zip(&mut counts) {
            for id in self.owned_by(kind, from)? {
                self.change_owner(kind, id, to, caller)?;
                *count += 1;
            }
        }
        for saved in self.repository.find_saved_jobs()?.iter().filter(|saved| saved.owner.as_deref() == Some(from)) {
            self.repository.set_saved_job_owner(&saved.name, to)?;
            counts[1] += 1;
        }
        self.audit.done(caller, &event, format_args!("to {to}"));
        Ok(counts)
    }

    fn owned_by(&self, kind: ResourceKind, user: &str) -> Result<Vec<i64>> {
        let all = self.repository.find_ownerships(kind)?.into_iter();
        Ok(all.filter(|(_, found)| found.owner.as_deref() == Some(user)).map(|(id, _)| id).collect())
    }

    fn accounts_for_login(&self) -> Result<Arc<Accounts>> {
        let found = self.repository.find_accounts();
        let mut last = lock(&self.last_accounts);
        match found {
            Ok(accounts) => Ok(Arc::clone(last.insert(accounts))),
            Err(fault) => last.clone().ok_or(fault),
        }
    }

    pub fn was_disabled_since(&self, user: &str, epoch_ms: i64) -> Result<bool> {
        Ok(self.accounts_for_login()?.get(user).is_some_and(|account| account.disabled_at >= Some(epoch_ms)))
    }

    /// Refuses a caller who is disabled, or who acts as or for a user who is.
    pub fn expect_enabled(&self, caller: &Caller, event: &Event) -> Result<()> {
        let accounts = self.accounts_for_login()?;
        let is_disabled = |name: &&String| accounts.get(*name).is_some_and(|account| account.disabled);
        match caller.user.iter().chain(&caller.real_user).find(is_disabled) {
            Some(name) => {
                Err(self.deny(caller, event, format_args!("the user {name} is disabled. Ask an administrator")))
            }
            None => Ok(()),
        }
    }
}
