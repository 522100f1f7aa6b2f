//! Every operation, for both the routes and the OpenAPI document.

use actix_web::http::StatusCode;
use schemars::SchemaGenerator;
use serde_json::Value;

use super::catalogue::{self, Catalogue};
use super::job_bodies::JobBody;
use super::link_bodies::{Checked, LinkBody};
use super::run_bodies::{Run, RunLog, RunPage};
use super::{
    Listing, Operation, Parameter, applying, jobs, links, openapi, overview, runs, saved_jobs, schedules, site, users,
};
use crate::data::account::Account;
use crate::data::report::Report;
use crate::engine::{Preview, TransferSpec};
use crate::job::Checkpoint;
use crate::job::schedule::Schedule;
use crate::server::routing::{DELETE, POST, PUT};
use crate::service::schedule_state::{ComingTicks, ScheduleState};
use crate::sqoop::v1::saved_job::{Hold, SavedJob};

const SEARCH: Parameter = ("search", "string", "Return only the items that contain all of these words");
const SKIP: Parameter = ("skip", "integer", "The number of items to skip");
const LIMIT: Parameter = ("limit", "integer", "The number of items per page: 1 to 1000, by default 100");

/// All operations. Routing needs the operations of one path to be next to each other.
pub fn operations() -> Vec<Operation> {
    [of_runs, of_links, of_jobs, of_users, of_the_site].into_iter().flat_map(|operations| operations()).collect()
}

fn of_links() -> Vec<Operation> {
    const SCHEMA: Parameter = ("schema", "string", "The database schema. Defaults to the schema of the link's login");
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
        Operation::get::<LinkBody>(one, "getLink", links::get, "Returns a link, by name or id"),
        Operation::get::<Checked>(one, "updateLink", links::update, "Replaces a link").taking::<LinkBody>(PUT),
        Operation::delete(one, "deleteLink", links::delete, "Deletes a link that no job uses"),
        Operation::get::<Vec<links::Table>>(
            "/links/{link}/tables",
            "listTables",
            links::tables,
            "Lists the tables of a link's database",
        )
        .with(&[SCHEMA]),
        Operation::get::<Vec<links::Column>>(
            "/links/{link}/columns",
            "listColumns",
            links::columns,
            "Lists a table's columns and their types",
        )
        .with(&[SCHEMA, ("table", "string", "The table's name")]),
        Operation::get::<links::LinkTest>(
            "/link-tests",
            "testLink",
            links::test,
            "Tests a link's connection without saving the link",
        )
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
            ("state", "string", "Filter by the state of the last run: failed, running, succeeded or never_run"),
        ]),
        Operation::get::<Checked>("/jobs", "createJob", jobs::create, "Saves a new job").taking::<JobBody>(POST),
        Operation::get::<applying::Applied>(
            "/apply",
            "applyJob",
            applying::apply,
            "Makes a job and its schedule equal to a job file's, and tells the difference",
        )
        .taking::<applying::Application>(POST),
        Operation::get::<JobBody>(one, "getJob", jobs::get, "Returns a job, by name or id"),
        Operation::get::<Checked>(one, "updateJob", jobs::update, "Replaces a job").taking::<JobBody>(PUT),
        Operation::delete(one, "deleteJob", jobs::delete, "Deletes a job, with its runs and its schedule"),
        Operation::get::<jobs::CommandLine>(
            "/jobs/{job}/command-line",
            "getCommandLine",
            jobs::command_line,
            "Returns a job as an equivalent command line",
        ),
        Operation::get::<Checkpoint>(
            checkpoint,
            "getCheckpoint",
            jobs::checkpoint,
            "Returns a job's checkpoint: the watermark that its next run starts from",
        ),
        Operation::get::<Checkpoint>(
            checkpoint,
            "setCheckpoint",
            jobs::set_checkpoint,
            "Sets a job's checkpoint: the watermark that its next run starts from",
        )
        .taking::<Checkpoint>(PUT),
        Operation::delete(
            checkpoint,
            "deleteCheckpoint",
            jobs::delete_checkpoint,
            "Clears a job's checkpoint, so that its next run reads all rows again",
        ),
        Operation::get::<ScheduleState>(schedule, "getSchedule", schedules::get, "Returns a job's schedule"),
        Operation::get::<ScheduleState>(schedule, "setSchedule", schedules::set, "Sets or replaces a job's schedule")
            .taking::<Schedule>(PUT),
        Operation::delete(schedule, "deleteSchedule", schedules::delete, "Removes a job's schedule"),
        Operation::get::<ComingTicks>(
            "/ticks",
            "listTicks",
            schedules::ticks,
            "Lists the next five run times of a cron expression",
        )
        .with(&[
            ("cron", "string", "The cron expression"),
            ("time_zone", "string", "The cron expression's time zone. Defaults to the server's time zone"),
        ]),
        Operation::get::<Preview>(
            "/previews",
            "previewJob",
            jobs::preview,
            "Returns a job's plan and its first 20 rows, without saving the job",
        )
        .taking::<JobBody>(POST),
        Operation::get::<jobs::PastedJob>(
            "/pasted-jobs",
            "pasteJob",
            jobs::paste,
            "Creates a job and its links from a Sqoop command line",
        )
        .taking::<jobs::Paste>(POST),
    ]
}

fn of_users() -> Vec<Operation> {
    vec![
        Operation::get::<Vec<users::Holder>>(
            "/links/{link}/rights",
            "listLinkRights",
            users::of_link,
            "Lists who can use a link, and why",
        ),
        Operation::get::<Vec<users::Holder>>(
            "/jobs/{job}/rights",
            "listJobRights",
            users::of_job,
            "Lists who can use a job, and why",
        ),
        Operation::get::<std::collections::BTreeMap<String, Account>>(
            "/users",
            "listUsers",
            users::list,
            "Lists the disabled users and the service accounts (administrators only)",
        ),
        Operation::get::<Account>(
            "/users/{user}",
            "setUser",
            users::set,
            "Disables or enables a user, and sets the groups that manage it (administrators only)",
        )
        .taking::<Account>(PUT),
        Operation::get::<users::HandedOver>(
            "/users/{user}/handover",
            "handOver",
            users::hand_over,
            "Gives all links and jobs of a user to another (administrators only)",
        )
        .taking::<users::Handover>(POST),
    ]
}

fn of_the_site() -> Vec<Operation> {
    vec![
        Operation::get::<overview::Overview>(
            "/overview",
            "getOverview",
            overview::get,
            "Lists failed, running, recently succeeded and upcoming jobs",
        ),
        Operation::get::<site::Session>(
            "/session",
            "getSession",
            site::session,
            "Returns the caller's identity, and the server's version and time zone",
        ),
        Operation::get::<site::ServerState>(
            "/server",
            "getServer",
            site::server,
            "Returns the server's load, and when its Kerberos ticket and TLS certificate expire (administrators only)",
        ),
        Operation::get::<Vec<std::collections::BTreeMap<String, String>>>(
            "/audit",
            "getAudit",
            site::audit,
            "Returns the audit log, newest line first (administrators only)",
        )
        .with(&[SEARCH, SKIP, LIMIT]),
        Operation::get::<Value>(
            "/openapi.json",
            "getOpenApi",
            openapi::document,
            "Returns the OpenAPI document of this API",
        ),
    ]
}

fn of_runs() -> Vec<Operation> {
    let start = Operation::get::<Run>(
        "/runs",
        "startRun",
        runs::start,
        "Starts a one-off run from a transfer spec, without saving a job",
    );
    let list = Operation::get::<RunPage>("/runs", "listRuns", runs::list, "Lists the runs that the caller may see");
    let log = Operation::get::<RunLog>("/runs/{run}/log", "getLog", runs::log, "Returns a run's log so far");
    let saved = |id, action, summary| Operation::get::<SavedJob>("/saved-jobs/{name}", id, action, summary);
    let hold = saved(
        "holdSavedJob",
        saved_jobs::hold,
        "Takes, renews or releases a command-line run's lease on a Sqoop 1 saved job",
    );
    let start_job = Operation::get::<Run>(
        "/jobs/{job}/runs",
        "startJob",
        runs::start_job,
        "Starts a run of the job with this name or id",
    );
    let of_changes = &[
        ("follow", "boolean", "In the mode changes: go on at the log's end. The default is true without a schedule"),
        ("resync", "boolean", "In the mode changes: copy all tables again"),
    ];
    let paging = &[
        ("limit", "integer", "The number of runs per page: 1 to 1000, by default 100"),
        ("before", "integer", "The `next` value of the previous page"),
        ("job", "string", "Only the runs of the job with this name or id"),
    ];
    vec![
        Operation { body: Some(SchemaGenerator::subschema_for::<TransferSpec>), ..start.post(StatusCode::ACCEPTED) },
        Operation { parameters: paging, ..list },
        Operation::get::<Run>("/runs/{run}", "getRun", runs::get, "Returns a run's progress or outcome"),
        Operation { parameters: &[("skip", "integer", "The number of log lines to skip")], ..log },
        Operation::get::<Report>(
            "/runs/{run}/report",
            "getReport",
            runs::report,
            "Returns a run's splits, throughput, rejected rows and manifest",
        ),
        Operation::get::<TransferSpec>(
            "/runs/{run}/spec",
            "getSpec",
            runs::spec,
            "Returns the transfer spec of a run that has no job",
        ),
        Operation::get::<Run>(
            "/runs/{run}/stop",
            "stopRun",
            runs::stop,
            "Stops a run, and waits up to 10 seconds for the run to end",
        )
        .post(StatusCode::OK),
        Operation { parameters: of_changes, ..start_job.post(StatusCode::ACCEPTED) },
        Operation::get::<Vec<String>>(
            "/saved-jobs",
            "listSavedJobs",
            saved_jobs::list,
            "Lists the names of the Sqoop 1 saved jobs",
        ),
        saved("getSavedJob", saved_jobs::get, "Returns a Sqoop 1 saved job"),
        Operation {
            body: Some(SchemaGenerator::subschema_for::<SavedJob>),
            ..saved("saveJob", saved_jobs::create, "Creates a Sqoop 1 saved job").post(StatusCode::OK)
        },
        Operation {
            method: DELETE,
            ..saved("deleteSavedJob", saved_jobs::delete, "Deletes a Sqoop 1 saved job that is not running")
        },
        Operation {
            path: "/saved-jobs/{name}/hold",
            body: Some(SchemaGenerator::subschema_for::<Hold>),
            ..hold.post(StatusCode::OK)
        },
    ]
}
