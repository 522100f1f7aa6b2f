//! Every operation, for both the routes and the OpenAPI document.

use actix_web::http::StatusCode;
use schemars::SchemaGenerator;
use serde_json::Value;

use super::catalogue::{self, Catalogue};
use super::job_bodies::JobBody;
use super::link_bodies::{Checked, LinkBody};
use super::run_bodies::{Run, RunLog, RunPage};
use super::{Listing, Operation, Parameter, jobs, links, openapi, overview, runs, saved_jobs, schedules, site};
use crate::data::report::Report;
use crate::engine::{Preview, TransferSpec};
use crate::job::Checkpoint;
use crate::job::schedule::Schedule;
use crate::server::routing::{DELETE, POST, PUT};
use crate::service::schedule_state::{ComingTicks, ScheduleState};
use crate::sqoop::v1::saved_job::{Hold, SavedJob};

const SEARCH: Parameter = ("search", "string", "Only those that hold each of these words");
const SKIP: Parameter = ("skip", "integer", "How many to leave out at the start");
const LIMIT: Parameter = ("limit", "integer", "How many a page holds: 1 to 1000, by default 100");

/// Those of one path stand together.
pub fn operations() -> Vec<Operation> {
    [of_runs, of_links, of_jobs, of_the_site].into_iter().flat_map(|operations| operations()).collect()
}

fn of_links() -> Vec<Operation> {
    const SCHEMA: Parameter = ("schema", "string", "Left out, it is the login's own");
    let one = "/links/{link}";
    vec![
        Operation::get::<Catalogue>(
            "/connectors",
            "listConnectors",
            catalogue::get,
            "Describes the inputs of links, and the settings of sources and targets",
        ),
        Operation::get::<Listing<LinkBody>>(
            "/links",
            "listLinks",
            links::list,
            "Lists the links that the caller may see",
        )
        .with(&[SEARCH, SKIP, LIMIT]),
        Operation::get::<Checked>("/links", "createLink", links::create, "Saves a new link").taking::<LinkBody>(POST),
        Operation::get::<LinkBody>(one, "getLink", links::get, "Gives the link with this name or id"),
        Operation::get::<Checked>(one, "updateLink", links::update, "Replaces a link").taking::<LinkBody>(PUT),
        Operation::delete(one, "deleteLink", links::delete, "Deletes a link that no job uses"),
        Operation::get::<Vec<links::Table>>(
            "/links/{link}/tables",
            "listTables",
            links::tables,
            "Names a database's tables",
        )
        .with(&[SCHEMA]),
        Operation::get::<Vec<links::Column>>(
            "/links/{link}/columns",
            "listColumns",
            links::columns,
            "Describes a table",
        )
        .with(&[SCHEMA, ("table", "string", "Its name")]),
        Operation::get::<links::LinkTest>("/link-tests", "testLink", links::test, "Tries a link without saving it")
            .taking::<LinkBody>(POST),
    ]
}

fn of_jobs() -> Vec<Operation> {
    let one = "/jobs/{job}";
    let schedule = "/jobs/{job}/schedule";
    let checkpoint = "/jobs/{job}/checkpoint";
    vec![
        Operation::get::<Listing<overview::Entry>>(
            "/jobs",
            "listJobs",
            overview::jobs,
            "Lists jobs with their last runs",
        )
        .with(&[
            SEARCH,
            SKIP,
            LIMIT,
            ("state", "string", "Of the last run: failed, running, succeeded or never_run"),
        ]),
        Operation::get::<Checked>("/jobs", "createJob", jobs::create, "Saves a new job").taking::<JobBody>(POST),
        Operation::get::<JobBody>(one, "getJob", jobs::get, "Gives the job with this name or id"),
        Operation::get::<Checked>(one, "updateJob", jobs::update, "Replaces a job").taking::<JobBody>(PUT),
        Operation::delete(one, "deleteJob", jobs::delete, "Deletes a job, with its runs and its schedule"),
        Operation::get::<jobs::CommandLine>(
            "/jobs/{job}/command-line",
            "getCommandLine",
            jobs::command_line,
            "Gives a command that does what a job does",
        ),
        Operation::get::<Checkpoint>(
            checkpoint,
            "getCheckpoint",
            jobs::checkpoint,
            "Tells where a job's next run starts",
        ),
        Operation::get::<Checkpoint>(
            checkpoint,
            "setCheckpoint",
            jobs::set_checkpoint,
            "Sets where a job's next run starts",
        )
        .taking::<Checkpoint>(PUT),
        Operation::delete(
            checkpoint,
            "deleteCheckpoint",
            jobs::delete_checkpoint,
            "Has a job's next run read all rows again",
        ),
        Operation::get::<ScheduleState>(schedule, "getSchedule", schedules::get, "Gives a job's schedule"),
        Operation::get::<ScheduleState>(schedule, "setSchedule", schedules::set, "Sets or replaces a job's schedule")
            .taking::<Schedule>(PUT),
        Operation::delete(schedule, "deleteSchedule", schedules::delete, "Removes a job's schedule"),
        Operation::get::<ComingTicks>(
            "/ticks",
            "listTicks",
            schedules::ticks,
            "Tells when a cron expression comes next",
        )
        .with(&[("cron", "string", "The expression"), ("time_zone", "string", "Left out, it is the server's")]),
        Operation::get::<Preview>("/previews", "previewJob", jobs::preview, "Gives a job's plan and its first 20 rows")
            .taking::<JobBody>(POST),
        Operation::get::<jobs::PastedJob>(
            "/pasted-jobs",
            "pasteJob",
            jobs::paste,
            "Makes a job and its links from a command line",
        )
        .taking::<jobs::Paste>(POST),
    ]
}

fn of_the_site() -> Vec<Operation> {
    vec![
        Operation::get::<overview::Overview>(
            "/overview",
            "getOverview",
            overview::get,
            "Tells what has failed, runs and comes next",
        ),
        Operation::get::<site::Session>("/session", "getSession", site::session, "Tells who the caller is"),
        Operation::get::<site::ServerState>(
            "/server",
            "getServer",
            site::server,
            "Tells an administrator the state of the ticket and the certificate",
        ),
        Operation::get::<Vec<std::collections::BTreeMap<String, String>>>(
            "/audit",
            "getAudit",
            site::audit,
            "Gives an administrator the audit log, the newest line first",
        )
        .with(&[SEARCH, SKIP, LIMIT]),
        Operation::get::<Value>("/openapi.json", "getOpenApi", openapi::document, "Gives this document"),
    ]
}

fn of_runs() -> Vec<Operation> {
    let start = Operation::get::<Run>("/runs", "startRun", runs::start, "Starts a run of a spec");
    let list = Operation::get::<RunPage>("/runs", "listRuns", runs::list, "Lists the runs that the caller may see");
    let log = Operation::get::<RunLog>("/runs/{run}/log", "getLog", runs::log, "Gives what a run has logged so far");
    let saved = |id, action, summary| Operation::get::<SavedJob>("/saved-jobs/{name}", id, action, summary);
    let hold = saved("holdSavedJob", saved_jobs::hold, "Takes, keeps or releases a saved job for one run");
    let paging = &[
        ("limit", "integer", "How many runs a page holds: 1 to 1000, by default 100"),
        ("before", "integer", "The `next` of the page before"),
        ("job", "string", "Only the runs of the job with this name or id"),
    ];
    vec![
        Operation { body: Some(SchemaGenerator::subschema_for::<TransferSpec>), ..start.post(StatusCode::ACCEPTED) },
        Operation { parameters: paging, ..list },
        Operation::get::<Run>("/runs/{run}", "getRun", runs::get, "Tells how far a run is, or how it ended"),
        Operation { parameters: &[("skip", "integer", "How many lines to leave out at the start")], ..log },
        Operation::get::<Report>(
            "/runs/{run}/report",
            "getReport",
            runs::report,
            "Gives a run's splits, pace, rejected rows and manifest",
        ),
        Operation::get::<TransferSpec>(
            "/runs/{run}/spec",
            "getSpec",
            runs::spec,
            "Gives the spec of a run that has no job",
        ),
        Operation::get::<Run>(
            "/runs/{run}/stop",
            "stopRun",
            runs::stop,
            "Stops a run, and waits up to 10 seconds for its end",
        )
        .post(StatusCode::OK),
        Operation::get::<Run>(
            "/jobs/{job}/runs",
            "startJob",
            runs::start_job,
            "Starts a run of the job with this name or id",
        )
        .post(StatusCode::ACCEPTED),
        Operation::get::<Vec<String>>("/saved-jobs", "listSavedJobs", saved_jobs::list, "Names Sqoop 1's saved jobs"),
        saved("getSavedJob", saved_jobs::get, "Gives a saved job"),
        Operation {
            body: Some(SchemaGenerator::subschema_for::<SavedJob>),
            ..saved("saveJob", saved_jobs::create, "Saves a new job").post(StatusCode::OK)
        },
        Operation {
            method: DELETE,
            ..saved("deleteSavedJob", saved_jobs::delete, "Deletes a saved job that is not running")
        },
        Operation {
            path: "/saved-jobs/{name}/hold",
            body: Some(SchemaGenerator::subschema_for::<Hold>),
            ..hold.post(StatusCode::OK)
        },
    ]
}
