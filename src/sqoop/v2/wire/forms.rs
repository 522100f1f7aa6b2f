//! Which inputs a dialect shows, and under which names.

use crate::data::catalogue::{Config, Input, InputKind};
use crate::service::link_kinds::hdfs::inputs as hdfs_link;
use crate::service::link_kinds::jdbc::inputs as jdbc_link;
use crate::settings::Dialect;
use crate::sqoop::v2::inputs::{Connector, Section, driver, hdfs, jdbc};

const LADLES_OWN: [Input; 3] = [hdfs::FROM_FORMAT, hdfs::TO_FORMAT, jdbc_link::MAX_CONNECTIONS];
/// Ladle's own inputs that only 1.99.7 shows.
const LADLES_LATER: [Input; 1] = [jdbc::INCREMENT_MODE];
/// 1.99.6 has the format of 1.99.5, so that dialect shows them.
const SINCE_1_99_6: [Input; 4] = [jdbc::CHECK_COLUMN, jdbc::LAST_VALUE, hdfs_link::CONF_DIR, hdfs::APPEND];
/// A type that an older client does not know would keep it from reading any connector.
const SINCE_1_99_7: [Input; 6] = [
    jdbc_link::FETCH_SIZE,
    jdbc_link::IDENTIFIER_QUOTE,
    hdfs_link::OVERRIDES,
    hdfs::INCREMENT,
    hdfs::LAST_CHANGE,
    driver::EXTRA_JARS,
];

/// One list of configs on the wire.
pub struct View {
    pub dialect: Dialect,
    pub section: Section,
    pub forms: Vec<Form>,
    /// Understood in a request, and never shown.
    pub aliases: Vec<Field>,
}

pub struct Form {
    pub id: i64,
    pub name: &'static str,
    pub config: &'static Config,
    pub fields: Vec<Field>,
}

#[derive(Clone, Copy)]
pub struct Field {
    pub id: i64,
    pub name: &'static str,
    pub kind: InputKind,
    /// Where its value is stored.
    pub input: &'static Input,
    /// Whether Sqoop had it in this dialect. A caller who leaves out any other may never have heard of it.
    pub is_native: bool,
}

impl View {
    /// For 1.99.5 or 1.99.7. Each understands the other's inputs.
    pub fn of(dialect: Dialect, connector: &Connector, section: Section) -> Self {
        Self::of_configs(dialect, connector.configs_of(section), section)
    }

    pub fn of_driver(dialect: Dialect) -> Self {
        Self::of_configs(dialect, driver::PART.configs, Section::Driver)
    }

    fn of_configs(dialect: Dialect, configs: &'static [Config], section: Section) -> Self {
        let other = if dialect == Dialect::V1_99_7 { Dialect::V1_99_5 } else { Dialect::V1_99_7 };
        let form = |config: &'static Config| {
            let fields = config.inputs.iter().filter_map(|input| field(dialect, input)).collect();
            Form { id: config.id, name: config.name, config, fields }
        };
        let inputs = configs.iter().flat_map(|config| config.inputs);
        Self {
            dialect,
            section,
            forms: configs.iter().map(form).filter(|form| !form.fields.is_empty()).collect(),
            aliases: inputs.filter_map(|input| field(other, input)).collect(),
        }
    }

    /// Also understands these inputs in a request.
    pub fn with_aliases(mut self, inputs: &'static [Input]) -> Self {
        self.aliases.extend(inputs.iter().filter_map(|input| field(self.dialect, input)));
        self
    }

    pub fn fields(&self) -> impl Iterator<Item = &Field> + Clone {
        self.forms.iter().flat_map(|form| &form.fields)
    }

    /// What this view calls a stored input or its config.
    pub fn name_of(&self, subject: &str) -> Option<&'static str> {
        let field = self.fields().find(|field| field.input.name == subject).map(|field| field.name);
        field.or_else(|| Some(self.forms.iter().find(|form| form.config.name == subject)?.name))
    }

    /// The label and the help of every form and field.
    pub fn resources(&self) -> impl Iterator<Item = (String, &'static str)> {
        let forms = self.forms.iter().map(|form| (form.name, form.config.label, form.config.help));
        let texts = forms.chain(self.fields().map(|field| (field.name, field.input.label, field.input.help)));
        texts.flat_map(|(name, label, help)| [(format!("{name}.label"), label), (format!("{name}.help"), help)])
    }
}

/// Whether the Sqoop of a dialect had the input of this name.
pub fn is_native(dialect: Dialect, name: &str) -> bool {
    let is_among = |inputs: &[Input]| inputs.iter().any(|input| input.name == name);
    if is_among(&LADLES_OWN) || is_among(&LADLES_LATER) {
        return false;
    }
    dialect == Dialect::V1_99_7 || !(is_among(&SINCE_1_99_6) || is_among(&SINCE_1_99_7))
}

fn field(dialect: Dialect, input: &'static Input) -> Option<Field> {
    let is_among = |inputs: &[Input]| inputs.iter().any(|listed| listed.id == input.id);
    let plain =
        Field { id: input.id, name: input.name, kind: input.kind, input, is_native: is_native(dialect, input.name) };
    if dialect != Dialect::V1_99_7 {
        let is_hidden = is_among(&SINCE_1_99_7) || is_among(&LADLES_LATER);
        return if is_hidden { None } else { Some(plain) };
    }
    if is_among(&[jdbc::TO_SQL]) {
        return None;
    }
    if is_among(&[jdbc_link::URL]) {
        return Some(Field { kind: InputKind::Text { size: 2000 }, ..plain });
    }
    Some(match input.name {
        "fromJobConfig.columns" => Field { name: "fromJobConfig.columnList", kind: InputKind::List, ..plain },
        "toJobConfig.columns" => Field { name: "toJobConfig.columnList", kind: InputKind::List, ..plain },
        _ => plain,
    })
}
