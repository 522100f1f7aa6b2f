//! What `hdfs-connector` asks of a job. Names, types and order are Sqoop 1.99.5's, with later ones last.
//! So are the labels that its shell prompts with, since scripts wait for them.

use crate::data::catalogue::{Config, Input, InputKind};

const TEXT: InputKind = InputKind::Text { size: 255 };
const EXACT_FORMATS: InputKind = InputKind::Choice(&["PARQUET", "CSV"]);

pub const INPUT_DIRECTORY: Input = Input {
    id: 2,
    name: "fromJobConfig.inputDirectory",
    kind: TEXT,
    label: "Input directory",
    help: "A folder or one file, as a path or a full URL",
};
pub const FROM_OVERRIDE_NULL: Input = Input {
    id: 27,
    name: "fromJobConfig.overrideNullValue",
    kind: InputKind::Boolean,
    label: "Override null value",
    help: "Whether the files spell NULL as the next input says",
};
pub const FROM_NULL: Input = Input {
    id: 28,
    name: "fromJobConfig.nullValue",
    kind: TEXT,
    label: "Null value",
    help: "The unquoted field that is read as NULL",
};
pub const FROM_FORMAT: Input = Input {
    id: 31,
    name: "fromJobConfig.format",
    kind: EXACT_FORMATS,
    label: "Exact format",
    help: "Set CSV to read RFC 4180 files with a header. Sqoop's text and Parquet need no setting",
};
pub const INCREMENT: Input = Input {
    id: 41,
    name: "incremental.incrementalType",
    kind: InputKind::Choice(&["NONE", "NEW_FILES"]),
    label: "Files to read",
    help: "With NEW_FILES, only those that changed after the time below",
};
pub const LAST_CHANGE: Input = Input {
    id: 42,
    name: "incremental.lastImportedDate",
    kind: InputKind::DateTime,
    label: "Last change read",
    help: "The modification time of the newest file read so far. A run that succeeds raises it",
};
pub const TO_OVERRIDE_NULL: Input = Input {
    id: 29,
    name: "toJobConfig.overrideNullValue",
    kind: InputKind::Boolean,
    label: "Override null value",
    help: "Whether to spell NULL as the next input says",
};
pub const TO_NULL: Input = Input {
    id: 30,
    name: "toJobConfig.nullValue",
    kind: TEXT,
    label: "Null value",
    help: "The unquoted field that is written for NULL",
};
pub const OUTPUT_FORMAT: Input = Input {
    id: 3,
    name: "toJobConfig.outputFormat",
    kind: InputKind::Choice(&["TEXT_FILE", "SEQUENCE_FILE", "PARQUET_FILE"]),
    label: "Output format",
    help: "The default is TEXT_FILE. PARQUET_FILE has Sqoop's types",
};
pub const COMPRESSION: Input = Input {
    id: 4,
    name: "toJobConfig.compression",
    kind: InputKind::Choice(&["NONE", "DEFAULT", "DEFLATE", "GZIP", "BZIP2", "LZO", "LZ4", "SNAPPY", "CUSTOM"]),
    label: "Compression format",
    help: "The default is SNAPPY for Parquet, and else NONE",
};
pub const CUSTOM_COMPRESSION: Input = Input {
    id: 5,
    name: "toJobConfig.customCompression",
    kind: TEXT,
    label: "Custom compression format",
    help: "With CUSTOM, the class of one of Hadoop's codecs, such as ZStandardCodec",
};
pub const OUTPUT_DIRECTORY: Input = Input {
    id: 6,
    name: "toJobConfig.outputDirectory",
    kind: TEXT,
    label: "Output directory",
    help: "A path or a full URL",
};
pub const APPEND: Input = Input {
    id: 40,
    name: "toJobConfig.appendMode",
    kind: InputKind::Boolean,
    label: "Append mode",
    help: "With false, a folder that holds files is an error",
};
pub const TO_FORMAT: Input = Input {
    id: 32,
    name: "toJobConfig.format",
    kind: EXACT_FORMATS,
    label: "Exact format",
    help: "Parquet or RFC 4180 CSV that keeps the database's types and precision, in place of a Sqoop format",
};

pub const FROM_CONFIGS: &[Config] = &[
    Config {
        id: 2,
        name: "fromJobConfig",
        label: "Files to read",
        help: "Where the files are, and how they are written",
        inputs: &[INPUT_DIRECTORY, FROM_OVERRIDE_NULL, FROM_NULL, FROM_FORMAT],
    },
    Config {
        id: 10,
        name: "incremental",
        label: "New files only",
        help: "Whether to leave out the files of earlier runs",
        inputs: &[INCREMENT, LAST_CHANGE],
    },
];

pub const TO_CONFIGS: &[Config] = &[Config {
    id: 3,
    name: "toJobConfig",
    label: "Files to write",
    help: "Where the files go, and in which format",
    inputs: &[
        TO_OVERRIDE_NULL,
        TO_NULL,
        OUTPUT_FORMAT,
        COMPRESSION,
        CUSTOM_COMPRESSION,
        OUTPUT_DIRECTORY,
        APPEND,
        TO_FORMAT,
    ],
}];
