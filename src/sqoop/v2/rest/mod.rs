//! The REST APIs of Sqoop. 1.99.5 and 1.99.7 have the same routes, and differ in their JSON.

mod authorization;
pub mod call;
mod catalogue;
mod jobs;
mod links;
mod submissions;
mod v1_99_3;

use self::call::{DELETE, GET, POST, PUT, Route};
use crate::settings::Dialect;

/// The routes that only 1.99.3 has.
pub use self::v1_99_3::OWN_ROUTES as ONLY_1_99_3;

/// The first path that matches wins.
pub fn routes(dialect: Dialect) -> impl Iterator<Item = &'static Route> {
    let tables = if dialect == Dialect::V1_99_3 { [v1_99_3::ROUTES, ONLY_1_99_3] } else { [SINCE_1_99_5, &[]] };
    tables.into_iter().flatten().chain(COMMON).chain(authorization::ROUTES)
}

static COMMON: &[Route] = &[
    (&["/version"], &[(GET, catalogue::version)]),
    (&["/v1/job/{key}/enable"], &[(PUT, jobs::enable)]),
    (&["/v1/job/{key}/disable"], &[(PUT, jobs::disable)]),
];

static SINCE_1_99_5: &[Route] = &[
    (&["/v1/driver", "/v1/driver/all", "/v1/configurable/driver"], &[(GET, catalogue::driver)]),
    (
        &["/v1/connectors", "/v1/connector", "/v1/connector/all", "/v1/configurable/connector/all"],
        &[(GET, catalogue::connectors)],
    ),
    (&["/v1/connector/{key}", "/v1/configurable/connector/{key}"], &[(GET, catalogue::connector)]),
    (&["/v1/links", "/v1/link/all"], &[(GET, links::list)]),
    (&["/v1/link"], &[(GET, links::list), (POST, links::create)]),
    (&["/v1/link/{key}"], &[(GET, links::get), (PUT, links::update), (DELETE, links::delete)]),
    (&["/v1/link/{key}/enable"], &[(PUT, links::enable)]),
    (&["/v1/link/{key}/disable"], &[(PUT, links::disable)]),
    (&["/v1/jobs", "/v1/job/all"], &[(GET, jobs::list)]),
    (&["/v1/job"], &[(GET, jobs::list), (POST, jobs::create)]),
    (&["/v1/job/{key}"], &[(GET, jobs::get), (PUT, jobs::update), (DELETE, jobs::delete)]),
    // Sqoop's client sends PUT, and its guide says POST.
    (&["/v1/job/{key}/start"], &[(PUT, submissions::start), (POST, submissions::start)]),
    (&["/v1/job/{key}/stop"], &[(PUT, submissions::stop)]),
    (&["/v1/job/{key}/status"], &[(GET, submissions::status)]),
    (&["/v1/submissions"], &[(GET, submissions::list)]),
];
