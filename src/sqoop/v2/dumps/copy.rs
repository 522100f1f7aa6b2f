//! `repositorycopy`: reads the links and jobs of a running server, of any generation. It changes nothing there.

use serde_json::Value;

use super::moving_in::{Arrivals, each};
use crate::data::error::{Error, Result};
use crate::sqoop::remote::{Connect, ServerUrl};
use crate::sqoop::v2::wire;
use crate::sqoop::v2::wire::fields::Fields;

pub fn read(mut server: ServerUrl, network: &dyn Connect) -> Result<Arrivals> {
    if server.path.is_empty() {
        server.path = "/sqoop".to_owned();
    }
    let mut client = network.connect(server.clone(), None, None)?;
    let connectors: Value = client.get("v1/connector/all")?;
    // A job that is made meanwhile could lack its link, so jobs come first.
    let jobs = client.get("v1/job/all")?;
    let arrivals = match connectors.get("all") {
        Some(_) => of_1_99_3(&client.get("v1/connection/all")?, &jobs),
        None => of_later(&connectors, &client.get("v1/link/all")?, &jobs),
    };
    arrivals.map_err(|fault| Error::invalid(fault).within(server))
}

fn of_1_99_3(connections: &Value, jobs: &Value) -> wire::Result<Arrivals> {
    let mut arrivals = Arrivals::default();
    each("connection", list(connections, "all")?, |connection| arrivals.add_connection(connection))?;
    each("job", list(jobs, "all")?, |job| arrivals.add_job_of_1_99_3(job))?;
    Ok(arrivals)
}

fn of_later(connectors: &Value, links: &Value, jobs: &Value) -> wire::Result<Arrivals> {
    let connectors = list(connectors, "connectors")?;
    let mut arrivals = Arrivals::default();
    each("link", list(links, "links")?, |link| arrivals.add_link(link, &connectors))?;
    each("job", list(jobs, "jobs")?, |job| arrivals.add_job(job))?;
    Ok(arrivals)
}

fn list<'a>(reply: &'a Value, key: &str) -> wire::Result<Vec<Fields<'a>>> {
    Fields::of_body(reply)?.required_objects(key)
}
