//! What the server offers: its version, its connectors and the driver.

use crate::server::call::{Call, Result};
use crate::server::reply::Answer;
use crate::service::connectors::{CONNECTORS, find_catalogue};
use crate::sqoop::v2::wire::objects;

pub fn version(_: &Call) -> Result<Answer> {
    Ok(objects::version().into())
}

pub fn driver(call: &Call) -> Result<Answer> {
    Ok(objects::driver(call.dialect).into())
}

pub fn connectors(call: &Call) -> Result<Answer> {
    call.list(
        "connector",
        CONNECTORS.iter().map(|connector| Ok(objects::connector(call.dialect, connector.catalogue()))),
    )
}

pub fn connector(call: &Call) -> Result<Answer> {
    call.one("connector", objects::connector(call.dialect, find_catalogue(&call.key)?))
}

/// The connector that `cname` narrows a list to.
pub fn filter(call: &Call) -> Result<Option<i64>> {
    call.parameter("cname").map(|key| Ok(find_catalogue(key)?.id)).transpose()
}
