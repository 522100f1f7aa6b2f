//! The Java class of a table's records. Ladle needs none: it is for users' MapReduce code, and says what files hold.

mod jar;
mod source;
mod sqoops;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use clap::Args;
use serde::{Deserialize, Serialize};
use tracing::{info, warn};

use super::options::{not_blank, note_idle};
use super::text::{self, Setting};
use crate::connectors::files::config::FileSinkSpec;
use crate::data::error::{Error, Result, quoted};
use crate::data::java::{JavaType, RecordField, RecordName, identifier};
use crate::data::schema::Column;
use crate::formats;
use crate::formats::options::{FileFormat, TextOptions};

#[derive(Args)]
#[command(next_help_heading = "Record class")]
pub struct ClassOptions {
    /// Hold columns in other Java types, as in uuid=String,flag=Integer
    #[arg(long, value_name = "A=TYPE,B=TYPE", value_parser = java_types)]
    map_column_java: Option<BTreeMap<String, JavaType>>,
    /// Its name, with or without a package [default: the table's]. Avro and SequenceFiles bear it
    #[arg(long, value_name = "CLASS", value_parser = java_name)]
    pub class_name: Option<String>,
    /// Its package
    #[arg(long, value_name = "NAME", value_parser = java_name, conflicts_with = "class_name")]
    package_name: Option<String>,
    /// Where its source goes [default: .]. A transfer writes the class only with this or --bindir
    #[arg(long, value_name = "DIR", value_parser = not_blank)]
    outdir: Option<String>,
    /// Where its jar goes [default: a new temporary folder]
    #[arg(long, value_name = "DIR", value_parser = not_blank)]
    bindir: Option<String>,
    /// Take the fields and delimiters from the class in this jar, be it Ladle's or Sqoop's
    #[arg(long, value_name = "FILE", requires = "class_name")]
    pub jar_file: Option<PathBuf>,
}

fn java_types(text: &str) -> Result<BTreeMap<String, JavaType>, String> {
    let mapping = |pair: &str| {
        let (column, class) = form_urlencoded::parse(pair.trim().as_bytes()).next().unwrap_or_default();
        if class.is_empty() {
            Err(format!("{} is not COLUMN=TYPE", quoted(pair)))
        } else {
            Ok((column.trim().to_owned(), class.parse()?))
        }
    };
    text.split_terminator(',').map(mapping).collect()
}

fn java_name(text: &str) -> Result<String, &'static str> {
    let is_legal = |part: &str| {
        !part.is_empty() && (identifier(part) == part || (part.starts_with('_') && identifier(part)[1..] == *part))
    };
    text.trim().split('.').all(is_legal).then(|| text.trim().to_owned()).ok_or("it is no name in Java")
}

/// Its jar holds it as JSON.
#[derive(Serialize, Deserialize)]
pub struct RecordClass {
    pub record: RecordName,
    pub fields: Vec<RecordField>,
    /// What `toString` writes, and what `parse` reads.
    pub output: TextOptions,
    pub input: TextOptions,
}

impl RecordClass {
    pub fn new(record: RecordName, columns: &[Column], output: TextOptions, for_input: &[Setting]) -> Result<Self> {
        let fields: Vec<_> = columns
            .iter()
            .map(|column| RecordField { name: column.name.clone(), class: column.jdbc().class })
            .collect();
        formats::check_distinct(
            fields.iter().map(|field| identifier(&field.name)).collect::<Vec<_>>().iter().map(String::as_str),
        )?;
        Ok(Self { record, fields, input: text::applied(output.clone(), for_input), output })
    }
}

impl ClassOptions {
    pub fn record(&self, table: Option<&str>) -> RecordName {
        let record = RecordName { table: table.map(str::to_owned), package: self.package_name.clone(), class: None };
        self.class_name.as_ref().map_or(record.clone(), |class| record.with_class(class))
    }

    pub fn given(&self) -> Result<Option<RecordClass>> {
        self.jar_file
            .as_ref()
            .zip(self.class_name.as_ref())
            .map(|(jar, name)| RecordClass::from_jar(jar, name))
            .transpose()
    }

    pub fn java_types(&self, given: Option<&RecordClass>) -> BTreeMap<String, JavaType> {
        let of_class = given.iter().flat_map(|class| &class.fields).map(|field| (field.name.clone(), field.class));
        of_class.chain(self.map_column_java.clone().unwrap_or_default()).collect()
    }

    fn is_asked_for(&self) -> bool {
        self.jar_file.is_none() && (self.outdir.is_some() || self.bindir.is_some())
    }

    fn outdir(&self) -> &Path {
        Path::new(self.outdir.as_deref().unwrap_or("."))
    }

    pub fn write_beside_import(
        &self,
        sink: &FileSinkSpec,
        columns: &[Column],
        (output, for_input): (TextOptions, Vec<Setting>),
    ) -> Result<()> {
        if matches!(sink.options.format, FileFormat::SqoopAvro { .. }) {
            let schema = formats::avro_schema(columns, &sink.options.format, &sink.options.record);
            let file = self.outdir().join(format!("{}.avsc", schema["name"].as_str().unwrap_or_default()));
            // The rows do not depend on it, and a scheduler's working folder often cannot be written.
            match write_file(&file, format!("{schema:#}\n").as_bytes()) {
                Ok(()) => info!("Writing Avro schema file: {}", file.display()),
                Err(error) => warn!("{error}. Choose another --outdir."),
            }
        }
        if self.is_asked_for() {
            return self.write(&RecordClass::new(sink.options.record.clone(), columns, output, &for_input)?, false);
        }
        note_idle(for_input.iter().map(Setting::flag), "on an import that writes no record class");
        Ok(())
    }

    pub fn write_beside_export(&self, table: &str, columns: &[Column], format: &FileFormat) -> Result<()> {
        let text = if let FileFormat::SqoopText(text) = format { text.clone() } else { TextOptions::default() };
        if self.is_asked_for() {
            self.write(&RecordClass::new(self.record(Some(table)), columns, text, &[])?, false)
        } else {
            Ok(())
        }
    }

    /// A transfer does not fail for want of a JDK: `merge` and `export` can use a jar that holds no code.
    pub fn write(&self, class: &RecordClass, must_compile: bool) -> Result<()> {
        let path = class.record.full_class().replace('.', "/") + ".java";
        let source = source::of(class);
        write_file(&self.outdir().join(&path), source.as_bytes())?;
        let bindir = self.bindir.as_ref().map_or_else(jar::temporary_folder, |folder| Ok(folder.into()))?;
        write_file(&bindir.join(&path), source.as_bytes())?;
        let code = match jar::compile(&bindir.join(&path)) {
            Err(error) if !must_compile => {
                warn!("The jar holds no code, since {error}.");
                Vec::new()
            }
            compiled => compiled?,
        };
        code.iter().try_for_each(|(name, bytes)| write_file(&bindir.join(name), bytes))?;
        let stem = class.record.table.clone().filter(|table| self.class_name.is_none() && !table.contains('/'));
        let file =
            bindir.join(stem.or(self.class_name.clone()).unwrap_or_else(|| class.record.simple_class()) + ".jar");
        info!(target: "orm.CompilationManager", "Writing jar file: {}", file.display());
        write_file(&file, &jar::pack(class, code).map_err(Error::internal)?)
    }
}

fn write_file(path: &Path, bytes: &[u8]) -> Result<()> {
    let written = fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| fs::write(path, bytes));
    written.map_err(|error| Error::storage(format!("cannot write {}: {error}", path.display())))
}
