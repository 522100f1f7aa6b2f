//! The inputs of a moved-in job whose connector Ladle lacks. They stand for no field, and are only kept.

use super::{Connector, Part};
use crate::data::catalogue::{Config, Input, InputKind};
use crate::service::link_kinds;

pub const FROM_INPUTS: Input = kept_inputs(104, "fromJobConfig.inputs");
pub const TO_INPUTS: Input = kept_inputs(105, "toJobConfig.inputs");

const fn kept_inputs(id: i64, name: &'static str) -> Input {
    Input { id, name, kind: InputKind::Map, label: "Inputs", help: "The values that it had in Sqoop" }
}

const fn config(id: i64, name: &'static str, inputs: &'static [Input]) -> Config {
    Config { id, name, label: "As it was in Sqoop", help: "Ladle lacks this connector", inputs }
}

pub static CONNECTOR: Connector = Connector {
    link: &link_kinds::missing::FORM,
    class: "ladle.MissingConnector",
    has_tables: false,
    from: Part { configs: &[config(102, "fromJobConfig", &[FROM_INPUTS])], start: |_| {}, lenses: &[] },
    to: Part { configs: &[config(103, "toJobConfig", &[TO_INPUTS])], start: |_| {}, lenses: &[] },
};
