//! What the server offers: its version, its connectors and the driver.

use super::call::Answer;
use super::call::{Call, Result};
use crate::sqoop::v2::inputs::{self, CONNECTORS};
use crate::sqoop::v2::wire::objects;

pub fn version(_: &Call) -> Result<Answer> {
    Ok(objects::version().into())
}

pub fn driver(call: &Call) -> Result<Answer> {
    Ok(objects::driver(call.dialect).into())
}

pub fn connectors(call: &Call) -> Result<Answer> {
    call.list("connector", CONNECTORS.iter().map(|connector| Ok(objects::connector(call.dialect, connector))))
}

pub fn connector(call: &Call) -> Result<Answer> {
    call.one("connector", objects::connector(call.dialect, inputs::find_connector(&call.key)?))
}

/// The connector that `cname` narrows a list to.
pub fn filter(call: &Call) -> Result<Option<i64>> {
    call.parameter("cname").map(|key| Ok(inputs::find_connector(key)?.id())).transpose()
}
