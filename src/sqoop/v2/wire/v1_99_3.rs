//! The objects of 1.99.3. Its one connector is JDBC. HDFS is the other end of every job, and belongs to the framework.

use serde_json::{Value, json};

use super::fields::{Fields, with_stamps, wrong_type};
use super::forms::{Field, Form, View};
use super::objects::default_append_mode;
use super::objects::with_hidden_fields;
use super::{Result, VERSION, configs, verdicts};
use crate::data::catalogue::{Input, InputKind};
use crate::data::findings::{Findings, Verdict};
use crate::data::inputs::{InputValue, Inputs};
use crate::data::link::Link;
use crate::data::stamp::Stamp;
use crate::repository::StoredJob;
use crate::service::link_kinds::jdbc::inputs as link;
use crate::settings::Dialect;
use crate::sqoop::v2::inputs::driver::{EXTRACTORS, LOADERS};
use crate::sqoop::v2::inputs::{Connector, End, HDFS, JDBC, Section, SqoopJob, driver, hdfs, jdbc};

pub const CONNECTOR_ID: i64 = 1;

/// It has one choice, so it is not stored.
const STORAGE_TYPE: Input = Input {
    id: 0,
    name: "output.storageType",
    kind: InputKind::Choice(&["HDFS"]),
    label: "Storage type",
    help: "Rows go to files",
};

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Import,
    Export,
}

impl Direction {
    /// `None` for a job that this dialect has no words for.
    pub fn of(job: &SqoopJob) -> Option<Self> {
        let ends = [job.from.connector.id(), job.to.connector.id()];
        [Self::Import, Self::Export].into_iter().find(|direction| direction.turn(ends) == [JDBC.id(), HDFS.id()])
    }

    pub fn read(job: Fields) -> Result<Self> {
        let given = job.text("type")?.unwrap_or_default().trim();
        let found = [Self::Import, Self::Export].into_iter().find(|known| known.name().eq_ignore_ascii_case(given));
        found.ok_or_else(|| wrong_type("type", "IMPORT or EXPORT"))
    }

    fn name(self) -> &'static str {
        if self == Self::Import { "IMPORT" } else { "EXPORT" }
    }

    /// From `[from, to]` to `[database, files]`, or back.
    pub fn turn<T>(self, [one, other]: [T; 2]) -> [T; 2] {
        if self == Self::Import { [one, other] } else { [other, one] }
    }
}

/// Ids and names are those of Sqoop's guide. Inputs that came after it have the ids from 26 on.
fn form(
    id: i64,
    name: &'static str,
    of: (&Connector, Section),
    fields: &[(i64, &'static str, &'static Input)],
) -> Option<Form> {
    let fields = fields.iter().map(|&(id, name, input)| Field { id, name, kind: input.kind, input, is_native: true });
    Some(Form { id, name, config: of.0.configs_of(of.1).first()?, fields: fields.collect() })
}

fn view<const N: usize>(section: Section, forms: [Option<Form>; N]) -> View {
    View { dialect: Dialect::V1_99_3, section, forms: forms.into_iter().flatten().collect(), aliases: Vec::new() }
}

/// The connector's forms, and the framework's.
fn connection_views() -> [View; 2] {
    let login = [
        (1, "connection.jdbcDriver", &link::DRIVER_CLASS),
        (2, "connection.connectionString", &link::URL),
        (3, "connection.username", &link::USER),
        (4, "connection.password", &link::PASSWORD),
        (5, "connection.jdbcProperties", &link::PROPERTIES),
    ];
    let limit = [(17, "security.maxConnections", &link::MAX_CONNECTIONS)];
    [
        view(Section::Link, [form(1, "connection", (JDBC, Section::Link), &login)]),
        view(Section::Link, [form(4, "security", (JDBC, Section::Link), &limit)]),
    ]
}

/// The connector's forms, and the framework's.
fn job_views(direction: Direction) -> [View; 2] {
    let throttling = |id, first| {
        let counts = [(first, "throttling.extractors", &EXTRACTORS), (first + 1, "throttling.loaders", &LOADERS)];
        form(id, "throttling", (JDBC, Section::Driver), &counts)
    };
    if direction == Direction::Export {
        let table = [
            (13, "table.schemaName", &jdbc::TO_SCHEMA),
            (14, "table.tableName", &jdbc::TO_TABLE),
            (15, "table.sql", &jdbc::TO_SQL),
            (16, "table.columns", &jdbc::TO_COLUMNS),
            (27, "table.stageTableName", &jdbc::STAGE_TABLE),
            (28, "table.clearStageTable", &jdbc::CLEAR_STAGE_TABLE),
        ];
        let input = form(7, "input", (HDFS, Section::From), &[(23, "input.inputDirectory", &hdfs::INPUT_DIRECTORY)]);
        return [
            view(Section::To, [form(3, "table", (JDBC, Section::To), &table)]),
            view(Section::From, [input, throttling(8, 24)]),
        ];
    }
    let table = [
        (6, "table.schemaName", &jdbc::FROM_SCHEMA),
        (7, "table.tableName", &jdbc::FROM_TABLE),
        (8, "table.sql", &jdbc::FROM_SQL),
        (9, "table.columns", &jdbc::FROM_COLUMNS),
        (10, "table.partitionColumn", &jdbc::PARTITION_COLUMN),
        (11, "table.partitionColumnNull", &jdbc::NULL_KEYS),
        (12, "table.boundaryQuery", &jdbc::BOUNDARY_QUERY),
    ];
    let output = [
        (18, STORAGE_TYPE.name, &STORAGE_TYPE),
        (19, "output.outputFormat", &hdfs::OUTPUT_FORMAT),
        (26, "output.compression", &hdfs::COMPRESSION),
        (20, "output.outputDirectory", &hdfs::OUTPUT_DIRECTORY),
    ];
    let output = form(5, "output", (HDFS, Section::To), &output);
    [
        view(Section::From, [form(2, "table", (JDBC, Section::From), &table)]),
        view(Section::To, [output, throttling(6, 21)]),
    ]
}

/// The blank forms and the labels of the connector, or of the framework.
fn catalogue(part: usize) -> (Value, Value) {
    let views = [connection_views(), job_views(Direction::Import), job_views(Direction::Export)];
    let [connection, import, export] = views.each_ref().map(|views| configs::write(&views[part], &Inputs::default()));
    let forms = json!({ "con-forms": connection, "job-forms": { "IMPORT": import, "EXPORT": export } });
    (forms, views.iter().rev().flat_map(|views| views[part].resources()).collect())
}

pub fn connector() -> Value {
    let (mut object, _) = catalogue(0);
    object["id"] = CONNECTOR_ID.into();
    object["name"] = JDBC.name().into();
    object["class"] = JDBC.class.into();
    object["version"] = VERSION.into();
    object
}

pub fn framework() -> Value {
    let (mut object, resources) = catalogue(1);
    object["id"] = 1.into();
    object["framework-version"] = "1".into();
    object["resources"] = resources;
    object
}

/// The labels that stand beside `all` in a reply.
pub fn resources() -> Value {
    json!({ "resources-connector": { CONNECTOR_ID.to_string(): catalogue(0).1 }, "resources-framework": catalogue(1).1 })
}

pub fn connection(link: &Link) -> Value {
    let [connector, framework] = connection_views().map(|view| configs::write(&view, &link.inputs));
    let object = json!({ "id": link.id, "name": link.name, "enabled": link.enabled });
    complete(object, [connector, framework], &link.created, &link.updated)
}

pub fn job(stored: &StoredJob, job: &SqoopJob, direction: Direction) -> Value {
    let [database, files] = direction.turn([&job.from, &job.to]);
    let [connector, framework] = job_views(direction);
    let mut values = merged(&files.inputs, &job.driver);
    values.set(&STORAGE_TYPE, InputValue::Text("HDFS".to_owned()));
    let object = json!({
        "id": stored.id, "name": job.name, "enabled": stored.enabled, "type": direction.name(), "connection-id": database.link_id,
    });
    let forms = [configs::write(&connector, &database.inputs), configs::write(&framework, &values)];
    complete(with_hidden_fields(object, stored, job), forms, &stored.created, &stored.updated)
}

/// The guide has `created` and `updated`, and the client reads the keys of later versions.
fn complete(mut object: Value, [connector, framework]: [Value; 2], created: &Stamp, updated: &Stamp) -> Value {
    object["connector-id"] = CONNECTOR_ID.into();
    object["connector"] = connector;
    object["framework"] = framework;
    object["created"] = created.epoch_ms.into();
    object["updated"] = updated.epoch_ms.into();
    with_stamps(object, created, updated)
}

fn merged(one: &Inputs, other: &Inputs) -> Inputs {
    let mut both = one.clone();
    for (name, value) in other.iter() {
        both.set_by_name(name.to_owned(), value.clone());
    }
    both
}

pub fn read_connection(fields: Fields, stored: Option<&Inputs>) -> Result<Inputs> {
    let [connector, framework] = connection_views();
    let mut inputs = configs::read(fields, "connector", &connector)?.over(stored, &connector);
    inputs.remove(&link::MAX_CONNECTIONS);
    Ok(merged(&inputs, &configs::read(fields, "framework", &framework)?.values))
}

/// `links` are the database's and the files'. The job gets no name.
pub fn read_job(fields: Fields, direction: Direction, links: [i64; 2], stored: Option<&SqoopJob>) -> Result<SqoopJob> {
    let [connector, framework] = job_views(direction);
    let ends = stored.map(|job| direction.turn([&job.from.inputs, &job.to.inputs]));
    let database = configs::read(fields, "connector", &connector)?.over(ends.map(|[database, _]| database), &connector);
    let before = ends.zip(stored).map(|([_, files], job)| merged(files, &job.driver));
    let mut files = configs::read(fields, "framework", &framework)?.over(before.as_ref(), &framework);
    files.remove(&STORAGE_TYPE);
    let mut driver = Inputs::default();
    for input in driver::PART.configs.iter().flat_map(|config| config.inputs) {
        if let Some(value) = files.remove(input) {
            driver.set(input, value);
        }
    }
    let [from, mut to] = direction.turn([
        End { link_id: links[0], connector: JDBC, inputs: database },
        End { link_id: links[1], connector: HDFS, inputs: files },
    ]);
    if stored.is_none() {
        default_append_mode(&mut to, false);
    }
    Ok(SqoopJob { name: None, from, to, driver })
}

pub fn connection_verdict(verdict: &Verdict) -> Value {
    let [connector, framework] = connection_views();
    let findings = verdict.findings.iter();
    let (of_limit, others) = findings.partition(|finding| finding.subject == link::MAX_CONNECTIONS.name);
    verdicts::write_1_99_3(verdict.created, [(others, &connector), (of_limit, &framework)])
}

pub fn job_verdict(created: Option<i64>, sections: &[Findings; 3], direction: Direction) -> Value {
    let section = |index: usize| sections[index].iter();
    let [database, files] = direction.turn([section(0), section(1)]);
    let [connector, framework] = job_views(direction);
    let parts = [(database.collect(), &connector), (files.chain(section(2)).collect(), &framework)];
    verdicts::write_1_99_3(created, parts)
}
