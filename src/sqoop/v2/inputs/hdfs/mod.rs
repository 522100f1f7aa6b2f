//! The inputs of `hdfs-connector`, and the fields of a job that they stand for.

mod catalogue;

pub use self::catalogue::*;
use super::{Connector, Editor, Lens, Part};
use crate::data::catalogue::Input;
use crate::data::compression::Compression;
use crate::data::findings::Findings;
use crate::data::inputs::{InputValue, Inputs};
use crate::formats::options::{FileFormat, FileNaming, ReadOptions, SQOOP2_NULL, WriteOptions};
use crate::job::Side::{Source, Target};
use crate::job::{MODIFICATION_TIME, Mode, Side};
use crate::service::link_kinds;

pub static CONNECTOR: Connector = Connector {
    link: &link_kinds::hdfs::inputs::FORM,
    class: "org.apache.sqoop.connector.hdfs.HdfsConnector",
    has_tables: false,
    from: Part {
        configs: FROM_CONFIGS,
        start: |editor| editor.change_settings(Source, |options: &mut ReadOptions| options.format = sqoop_text()),
        lenses: &[
            Lens {
                inputs: &[INPUT_DIRECTORY],
                fields: &["from"],
                read: |inputs, editor, findings| read_folder(Source, &INPUT_DIRECTORY, inputs, editor, findings),
                write: |editor, inputs| inputs.set_text(&INPUT_DIRECTORY, editor.name(Source)),
            },
            Lens {
                inputs: &[FROM_FORMAT, FROM_OVERRIDE_NULL, FROM_NULL],
                fields: &["source.format"],
                read: read_input_format,
                write: write_input_format,
            },
            Lens {
                inputs: &[INCREMENT, LAST_CHANGE],
                fields: &["watermark"],
                read: read_increment,
                write: write_increment,
            },
        ],
    },
    to: Part {
        configs: TO_CONFIGS,
        start: start_target,
        lenses: &[
            Lens {
                inputs: &[OUTPUT_FORMAT, TO_FORMAT, TO_OVERRIDE_NULL, TO_NULL],
                fields: &["target.format"],
                read: read_output_format,
                write: write_output_format,
            },
            Lens {
                inputs: &[COMPRESSION, CUSTOM_COMPRESSION],
                fields: &["target.compression"],
                read: read_compression,
                write: write_compression,
            },
            Lens {
                inputs: &[OUTPUT_DIRECTORY],
                fields: &["to"],
                read: |inputs, editor, findings| read_folder(Target, &OUTPUT_DIRECTORY, inputs, editor, findings),
                write: |editor, inputs| inputs.set_text(&OUTPUT_DIRECTORY, editor.name(Target)),
            },
            Lens { inputs: &[APPEND], fields: &["mode"], read: read_append_mode, write: write_append_mode },
        ],
    },
};

fn start_target(editor: &mut Editor) {
    editor.table.mode = Some(Mode::Append);
    editor.change_settings(Target, |options: &mut WriteOptions| {
        options.format = sqoop_text();
        options.naming = FileNaming::Random;
    });
}

fn read_folder(side: Side, input: &Input, inputs: &Inputs, editor: &mut Editor, findings: &mut Findings) {
    match inputs.text(input) {
        Some(folder) => editor.set_name(side, folder),
        None => findings.error(input.name, "name a folder"),
    }
}

fn read_increment(inputs: &Inputs, editor: &mut Editor, findings: &mut Findings) {
    if inputs.text(&INCREMENT) == Some("NEW_FILES") {
        editor.table.watermark = Some(MODIFICATION_TIME.to_owned());
        editor.watermark = inputs.integer(&LAST_CHANGE).map(|time| time.to_string());
        return;
    }
    if inputs.get(&LAST_CHANGE).is_some() {
        findings.warn(LAST_CHANGE.name, "this has no effect until incrementalType is NEW_FILES");
    }
    editor.table.watermark = None;
    editor.watermark = None;
}

fn write_increment(editor: &Editor, inputs: &mut Inputs) {
    if editor.table.watermark.is_some() {
        inputs.set_text(&INCREMENT, Some("NEW_FILES"));
    }
    if let Some(Ok(time)) = editor.watermark.as_ref().map(|time| time.parse()) {
        inputs.set(&LAST_CHANGE, InputValue::Integer(time));
    }
}

/// Unset, it appends, as in 1.99.5.
fn read_append_mode(inputs: &Inputs, editor: &mut Editor, _: &mut Findings) {
    let appends = inputs.boolean(&APPEND) != Some(false);
    editor.set_mode(if appends { Mode::Append } else { Mode::Fill });
}

/// False for the modes that Sqoop lacks. A copy of the inputs alone then fails at a folder with files, and repeats no row.
fn write_append_mode(editor: &Editor, inputs: &mut Inputs) {
    inputs.set(&APPEND, InputValue::Boolean(editor.mode() == Some(Mode::Append)));
}

fn sqoop_text() -> FileFormat {
    FileFormat::Sqoop2Csv { null_token: SQOOP2_NULL.to_owned() }
}

/// The choices of `outputFormat` and of `format` that stand for a format. Both are unset for one that has none.
fn choices_for(format: &FileFormat) -> (Option<&'static str>, Option<&'static str>) {
    match format {
        FileFormat::Sqoop2Csv { .. } => (Some("TEXT_FILE"), None),
        FileFormat::Sqoop2Sequence { .. } => (Some("SEQUENCE_FILE"), None),
        FileFormat::SqoopParquet { .. } => (Some("PARQUET_FILE"), None),
        FileFormat::Parquet => (None, Some("PARQUET")),
        FileFormat::Csv { .. } => (None, Some("CSV")),
        _ => (None, None),
    }
}

/// CSV keeps its delimiter, which no input shows.
fn exact_format(choice: &str, current: &FileFormat) -> FileFormat {
    match (choice, current) {
        ("CSV", FileFormat::Csv { .. }) => current.clone(),
        ("CSV", _) => FileFormat::Csv { delimiter: ',' },
        _ => FileFormat::Parquet,
    }
}

fn read_input_format(inputs: &Inputs, editor: &mut Editor, findings: &mut Findings) {
    editor.change_settings(Source, |options: &mut ReadOptions| {
        let format = match inputs.text(&FROM_FORMAT) {
            Some(choice) => exact_format(choice, &options.format),
            None => match &options.format {
                FileFormat::Sqoop2Csv { .. } | FileFormat::Parquet | FileFormat::Csv { .. } => sqoop_text(),
                FileFormat::Sqoop2Sequence { .. } => FileFormat::Sqoop2Sequence { null_token: SQOOP2_NULL.to_owned() },
                // No input of the source shows it, so its client cannot have meant to change it.
                hidden => hidden.clone(),
            },
        };
        options.format = with_null_token(format, [&FROM_OVERRIDE_NULL, &FROM_NULL], inputs, findings);
    });
}

fn write_input_format(editor: &Editor, inputs: &mut Inputs) {
    let format = editor.settings::<ReadOptions>(Source).format;
    inputs.set_text(&FROM_FORMAT, choices_for(&format).1);
    write_null_token(&format, [&FROM_OVERRIDE_NULL, &FROM_NULL], inputs);
}

fn read_output_format(inputs: &Inputs, editor: &mut Editor, findings: &mut Findings) {
    editor.change_settings(Target, |options: &mut WriteOptions| {
        let exact = inputs.text(&TO_FORMAT).map(|choice| exact_format(choice, &options.format));
        let sqoops = inputs.text(&OUTPUT_FORMAT).map(|choice| match choice {
            "TEXT_FILE" => sqoop_text(),
            "PARQUET_FILE" => FileFormat::sqoop_parquet(options.format.decimals()),
            _ => FileFormat::Sqoop2Sequence { null_token: SQOOP2_NULL.to_owned() },
        });
        if let (Some(exact), Some(sqoops)) = (&exact, &sqoops)
            && (exact.is_columnar() != sqoops.is_columnar() || matches!(sqoops, FileFormat::Sqoop2Sequence { .. }))
        {
            findings.error(TO_FORMAT.name, "this is at odds with outputFormat. Unset one of them");
        }
        let format = match exact.or(sqoops) {
            Some(format) => format,
            None if choices_for(&options.format) == (None, None) => options.format.clone(),
            None => sqoop_text(),
        };
        options.format = with_null_token(format, [&TO_OVERRIDE_NULL, &TO_NULL], inputs, findings);
    });
}

fn write_output_format(editor: &Editor, inputs: &mut Inputs) {
    let format = editor.settings::<WriteOptions>(Target).format;
    let (sqoops, exact) = choices_for(&format);
    inputs.set_text(&OUTPUT_FORMAT, sqoops);
    inputs.set_text(&TO_FORMAT, exact);
    write_null_token(&format, [&TO_OVERRIDE_NULL, &TO_NULL], inputs);
}

fn with_null_token(
    mut format: FileFormat,
    [switch, token]: [&Input; 2],
    inputs: &Inputs,
    findings: &mut Findings,
) -> FileFormat {
    let text = inputs.exact_text(token);
    if inputs.boolean(switch) != Some(true) {
        if text.is_some_and(|text| !text.is_empty()) {
            findings.warn(token.name, "this has no effect until overrideNullValue is true");
        }
        return format;
    }
    let Some(text) = text else {
        findings.warn(switch.name, "this has no effect until nullValue is set");
        return format;
    };
    let (FileFormat::Sqoop2Csv { null_token } | FileFormat::Sqoop2Sequence { null_token }) = &mut format else {
        findings.warn(switch.name, "this has no effect here: only Sqoop's text has a word for NULL");
        return format;
    };
    if text.contains([',', '\n', '\r']) {
        findings.error(token.name, "a comma or a line break would cut the field in two");
    } else {
        text.clone_into(null_token);
    }
    format
}

fn write_null_token(format: &FileFormat, [switch, token]: [&Input; 2], inputs: &mut Inputs) {
    if let FileFormat::Sqoop2Csv { null_token } | FileFormat::Sqoop2Sequence { null_token } = format
        && null_token != SQOOP2_NULL
    {
        inputs.set_switch(switch, true);
        inputs.set_text(token, Some(null_token));
    }
}

fn read_compression(inputs: &Inputs, editor: &mut Editor, findings: &mut Findings) {
    let chosen = match (inputs.text(&COMPRESSION), inputs.text(&CUSTOM_COMPRESSION)) {
        (Some("CUSTOM"), Some(class)) => Some((&CUSTOM_COMPRESSION, class)),
        (Some("CUSTOM"), None) | (_, Some(_)) => {
            return findings.error("toJobConfig", "set customCompression exactly when compression is CUSTOM");
        }
        (choice, None) => choice.map(|choice| (&COMPRESSION, choice)),
    };
    let mut codec = None;
    if let Some((input, name)) = chosen {
        match name.parse::<Compression>() {
            Ok(named) => codec = Some(named),
            Err(cause) => return findings.error(input.name, cause),
        }
    }
    editor.change_settings(Target, |options: &mut WriteOptions| options.compression = codec);
}

fn write_compression(editor: &Editor, inputs: &mut Inputs) {
    match editor.settings::<WriteOptions>(Target).compression {
        Some(codec @ (Compression::Zstd | Compression::Lzop)) => {
            inputs.set_text(&COMPRESSION, Some("CUSTOM"));
            inputs.set_text(&CUSTOM_COMPRESSION, codec.class());
        }
        codec => inputs.set_text(&COMPRESSION, codec.map(|codec| codec.name().to_ascii_uppercase())),
    }
}
