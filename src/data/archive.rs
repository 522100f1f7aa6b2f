//! All that users have put into a repository, on its way out of one or into one.

use super::access::{Principal, Privilege};
use super::link::Link;
use super::stored_job::Job;
use super::submission::Submission;
use crate::job::schedule::Schedule;

/// Its ids tie its own parts together. A repository that takes it in may give others.
#[derive(Default)]
pub struct Archive {
    pub links: Vec<Link>,
    pub jobs: Vec<Job>,
    /// The oldest comes first.
    pub submissions: Vec<Submission>,
    /// Each with its job's id.
    pub schedules: Vec<(i64, Schedule)>,
    /// Each with its members.
    pub roles: Vec<(String, Vec<Principal>)>,
    /// `None` where the source knows of no privileges, as Sqoop's dumps do not.
    pub privileges: Option<Vec<(Principal, Privilege)>>,
}
