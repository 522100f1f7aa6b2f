//! The inputs of `generic-jdbc-connector`, and the fields of a job that they stand for.

mod catalogue;

pub use self::catalogue::*;
use super::names::{column_list, columns, quoted, unquoted};
use super::{Connector, Editor, Lens, Part};
use crate::connectors::shared::sql::config::{Boundary, LoadOptions, SplitOptions, StageTable, TableName};
use crate::data::findings::Findings;
use crate::data::inputs::Inputs;
use crate::job::Side::{Source, Target};
use crate::job::{CONDITIONS, IncrementMode, Mode};
use crate::service::link_kinds;

const SQOOP2_CONDITIONS: &str = "${CONDITIONS}";

pub static CONNECTOR: Connector = Connector {
    link: &link_kinds::jdbc::inputs::FORM,
    class: "org.apache.sqoop.connector.jdbc.GenericJdbcConnector",
    has_tables: true,
    from: Part {
        configs: FROM_CONFIGS,
        start: |_| {},
        lenses: &[
            Lens {
                inputs: &[FROM_TABLE, FROM_SCHEMA, FROM_SQL, FROM_COLUMNS, PARTITION_COLUMN],
                fields: &["from", "query", "where", "columns", "split_by"],
                read: read_rows,
                write: write_rows,
            },
            Lens { inputs: &[BOUNDARY_QUERY, NULL_KEYS], fields: &[], read: read_boundary, write: write_boundary },
            Lens {
                inputs: &[CHECK_COLUMN, INCREMENT_MODE],
                fields: &["watermark"],
                read: read_increment,
                write: write_increment,
            },
            Lens {
                inputs: &[LAST_VALUE],
                fields: &[],
                read: read_last_value,
                write: |editor, inputs| inputs.set_text(&LAST_VALUE, editor.watermark.as_ref()),
            },
        ],
    },
    to: Part {
        configs: TO_CONFIGS,
        start: |editor| editor.table.mode = Some(Mode::Append),
        lenses: &[
            Lens { inputs: &[TO_SQL], fields: &[], read: refuse_statement, write: |_, _| {} },
            Lens {
                inputs: &[TO_TABLE, TO_SCHEMA, STAGE_TABLE, CLEAR_STAGE_TABLE],
                fields: &["to"],
                read: read_target,
                write: write_target,
            },
            Lens { inputs: &[TO_COLUMNS], fields: &[], read: read_target_columns, write: write_target_columns },
        ],
    },
};

fn read_rows(inputs: &Inputs, editor: &mut Editor, findings: &mut Findings) {
    match (inputs.text(&FROM_TABLE), inputs.text(&FROM_SQL)) {
        (Some(table), None) => {
            editor.job.source.schema = inputs.text(&FROM_SCHEMA).map(unquoted);
            editor.set_name(Source, &unquoted(table));
            editor.table.query = None;
            editor.table.columns = columns(inputs, &FROM_COLUMNS);
            editor.table.split_by = inputs.text(&PARTITION_COLUMN).map(unquoted);
        }
        (None, Some(sql)) => read_query(sql, inputs, editor, findings),
        (None, None) => findings.error("fromJobConfig", "give a tableName or an sql query"),
        (Some(_), Some(_)) => findings.error("fromJobConfig", "give a tableName or an sql query, not both"),
    }
}

fn read_query(sql: &str, inputs: &Inputs, editor: &mut Editor, findings: &mut Findings) {
    if !sql.contains(SQOOP2_CONDITIONS) {
        return findings.error(FROM_SQL.name, format_args!("put {SQOOP2_CONDITIONS} in the query's WHERE clause"));
    }
    if inputs.text(&FROM_SCHEMA).is_some() {
        return findings.error("fromJobConfig", "name the schema in the query, and unset schemaName");
    }
    if inputs.text(&PARTITION_COLUMN).is_none() && editor.job.parallelism.splits.get() > 1 {
        return findings.error("fromJobConfig", "a query needs a partitionColumn");
    }
    let sql = sql.trim_end_matches(';').replace(SQOOP2_CONDITIONS, CONDITIONS);
    // Beside a query, the column list is as much the user's own SQL as the query is.
    editor.table.query = Some(match inputs.text(&FROM_COLUMNS) {
        Some(columns) => format!("SELECT {columns} FROM ({sql}\n) ladle_rows"),
        None => sql,
    });
    editor.job.source.schema = None;
    editor.table.from = None;
    editor.table.columns.clear();
    editor.table.split_by = inputs.text(&PARTITION_COLUMN).map(str::to_owned);
}

fn write_rows(editor: &Editor, inputs: &mut Inputs) {
    let table = &editor.table;
    if let Some(query) = &table.query {
        inputs.set_text(&FROM_SQL, Some(query.replace(CONDITIONS, SQOOP2_CONDITIONS)));
        inputs.set_text(&PARTITION_COLUMN, table.split_by.as_ref());
        return;
    }
    inputs.set_text(&FROM_SCHEMA, editor.job.source.schema.as_deref().map(quoted));
    inputs.set_text(&FROM_TABLE, editor.name(Source).as_deref().map(quoted));
    inputs.set_text(&FROM_COLUMNS, column_list(&table.columns));
    inputs.set_text(&PARTITION_COLUMN, table.split_by.as_deref().map(quoted));
}

fn read_boundary(inputs: &Inputs, editor: &mut Editor, findings: &mut Findings) {
    let null_keys = inputs.boolean(&NULL_KEYS);
    let query = inputs.text(&BOUNDARY_QUERY);
    if null_keys == Some(false) && query.is_none() {
        findings.warn(NULL_KEYS.name, "rows whose partition column is NULL are read all the same");
    }
    let boundary = query.map(|query| Boundary { query: query.to_owned(), read_null_keys: null_keys == Some(true) });
    editor.change_settings(Source, |options: &mut SplitOptions| options.boundary = boundary);
}

fn write_boundary(editor: &Editor, inputs: &mut Inputs) {
    if let Some(boundary) = editor.settings::<SplitOptions>(Source).boundary {
        inputs.set_text(&BOUNDARY_QUERY, Some(boundary.query));
        inputs.set_switch(&NULL_KEYS, boundary.read_null_keys);
    }
}

fn read_increment(inputs: &Inputs, editor: &mut Editor, findings: &mut Findings) {
    check_increment(inputs, findings);
    let Some(column) = inputs.text(&CHECK_COLUMN) else {
        editor.table.watermark = None;
        editor.table.refuse_text_watermark = false;
        return;
    };
    editor.table.watermark = Some(if editor.table.query.is_some() { column.to_owned() } else { unquoted(column) });
    let reads_changes = inputs.text(&INCREMENT_MODE) == Some("LAST_MODIFIED");
    editor.table.incremental = Some(if reads_changes { IncrementMode::LastModified } else { IncrementMode::Append });
}

fn write_increment(editor: &Editor, inputs: &mut Inputs) {
    let Some(column) = &editor.table.watermark else { return };
    inputs.set_text(&CHECK_COLUMN, Some(if editor.table.query.is_some() { column.clone() } else { quoted(column) }));
    if editor.table.incremental == Some(IncrementMode::LastModified) {
        inputs.set_text(&INCREMENT_MODE, Some("LAST_MODIFIED"));
    } else if editor.watermark.is_none() {
        inputs.set_text(&INCREMENT_MODE, Some("APPEND"));
    }
}

fn read_last_value(inputs: &Inputs, editor: &mut Editor, findings: &mut Findings) {
    check_increment(inputs, findings);
    // Spaces count in the watermark of a text column.
    editor.watermark = inputs.text(&LAST_VALUE).and(inputs.exact_text(&LAST_VALUE)).map(str::to_owned);
}

/// Both groups that it is about call it, since either may be the only one that has changed.
fn check_increment(inputs: &Inputs, findings: &mut Findings) {
    const SUBJECT: &str = "incrementalRead";
    let has_start = inputs.text(&LAST_VALUE).or(inputs.text(&INCREMENT_MODE)).is_some();
    let is_reported = findings.errors().any(|error| error.subject == SUBJECT);
    if inputs.text(&CHECK_COLUMN).is_some() != has_start && !is_reported {
        findings.error(SUBJECT, "give both checkColumn and lastValue, or neither");
    }
}

fn refuse_statement(inputs: &Inputs, _: &mut Editor, findings: &mut Findings) {
    if inputs.text(&TO_SQL).is_some() {
        findings.error(TO_SQL.name, "rows cannot be written through a statement. Name a table in its place");
    }
}

fn read_target(inputs: &Inputs, editor: &mut Editor, findings: &mut Findings) {
    let schema = inputs.text(&TO_SCHEMA).map(unquoted);
    let is_cleared = inputs.boolean(&CLEAR_STAGE_TABLE) == Some(true);
    // No input shows the staging table's schema. It follows the target's, unless the job has given it another.
    let stage_schema = match editor.settings::<LoadOptions>(Target).stage {
        Some(stage) if stage.table.schema != editor.job.target.schema => stage.table.schema,
        _ => schema.clone(),
    };
    let stage = inputs
        .text(&STAGE_TABLE)
        .map(|name| StageTable { table: TableName { schema: stage_schema, name: unquoted(name) }, is_cleared });
    if is_cleared && stage.is_none() {
        findings.error("toJobConfig", "shouldClearStageTable needs a stageTableName. Unset it");
    }
    let Some(table) = inputs.text(&TO_TABLE) else {
        return findings.error("toJobConfig", "give the tableName to load");
    };
    editor.job.target.schema = schema;
    editor.set_name(Target, &unquoted(table));
    editor.change_settings(Target, |options: &mut LoadOptions| options.stage = stage);
}

fn write_target(editor: &Editor, inputs: &mut Inputs) {
    inputs.set_text(&TO_SCHEMA, editor.job.target.schema.as_deref().map(quoted));
    inputs.set_text(&TO_TABLE, editor.name(Target).as_deref().map(quoted));
    if let Some(stage) = editor.settings::<LoadOptions>(Target).stage {
        inputs.set_text(&STAGE_TABLE, Some(quoted(&stage.table.name)));
        inputs.set_switch(&CLEAR_STAGE_TABLE, stage.is_cleared);
    }
}

fn read_target_columns(inputs: &Inputs, editor: &mut Editor, _: &mut Findings) {
    editor.change_settings(Target, |options: &mut LoadOptions| options.columns = columns(inputs, &TO_COLUMNS));
}

fn write_target_columns(editor: &Editor, inputs: &mut Inputs) {
    inputs.set_text(&TO_COLUMNS, column_list(&editor.settings::<LoadOptions>(Target).columns));
}
