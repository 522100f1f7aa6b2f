//! Compiles a record class, and writes and reads its jar.

use std::fs::{self, File};
use std::io::{Cursor, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::{RecordClass, sqoops, write_file};
use crate::data::error::{Error, Result, quoted};
use crate::storage::login_user;

const MAX_ENTRY_BYTES: u64 = 16 << 20;

/// As much of Hadoop as the class names, so that compiling needs none of its jars.
const HADOOP: [(&str, &str); 5] = [
    (
        "io.Writable",
        "interface Writable { void write(DataOutput out) throws IOException; void readFields(DataInput in) throws IOException; }",
    ),
    (
        "io.Text",
        "class Text { public static String readString(DataInput in) throws IOException { return null; } \
        public static int writeString(DataOutput out, String text) throws IOException { return 0; } }",
    ),
    (
        "io.BytesWritable",
        "class BytesWritable { public BytesWritable(byte[] bytes) {} public byte[] copyBytes() { return null; } }",
    ),
    ("mapred.lib.db.DBWritable", "interface DBWritable extends org.apache.hadoop.mapreduce.lib.db.DBWritable {}"),
    ("mapreduce.lib.db.DBWritable", "interface DBWritable {}"),
];

/// Creates a folder named like Sqoop's compile folders, since scripts pick that name out of the log.
pub fn temporary_folder() -> Result<PathBuf> {
    let folder = std::env::temp_dir().join(format!(
        "sqoop-{}/compile/{}",
        login_user().replace('/', "_"),
        uuid::Uuid::new_v4().simple()
    ));
    if let Err(error) = fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder) {
        return Err(Error::storage(format!("cannot make {}: {error}. Give --bindir", folder.display())));
    }
    Ok(folder)
}

/// Gives each class file with its path.
pub fn compile(source: &Path) -> Result<Vec<(String, Vec<u8>)>> {
    let scratch = tempfile::tempdir().map_err(Error::storage)?;
    let [stubs, classes] = ["stubs", "classes"].map(|name| scratch.path().join(name));
    for (name, body) in HADOOP {
        let full = format!("org.apache.hadoop.{name}");
        let package = full.rsplit_once('.').unwrap_or_default().0;
        write_file(
            &stubs.join(full.replace('.', "/") + ".java"),
            format!("package {package}; import java.io.*; public {body}").as_bytes(),
        )?;
    }
    fs::create_dir(&classes).map_err(Error::storage)?;
    let in_home =
        std::env::var_os("JAVA_HOME").map(|home| Path::new(&home).join("bin/javac")).filter(|javac| javac.exists());
    let mut javac = Command::new(in_home.unwrap_or_else(|| "javac".into()));
    javac.args([
        "-source",
        "8",
        "-target",
        "8",
        "-nowarn",
        "-proc:none",
        "-implicit:none",
        "-encoding",
        "UTF-8",
        "-cp",
    ]);
    let ran =
        javac.arg(&stubs).arg("-d").arg(&classes).arg(std::path::absolute(source).map_err(Error::storage)?).output();
    let ran =
        ran.map_err(|error| Error::invalid(format!("javac cannot be run: {error}. Install a JDK, or set JAVA_HOME")))?;
    if !ran.status.success() {
        return Err(Error::invalid(format!("javac failed: {}", String::from_utf8_lossy(&ran.stderr).trim())));
    }
    let mut files = Vec::new();
    let mut unread = vec![classes.clone()];
    while let Some(path) = unread.pop() {
        match fs::read_dir(&path) {
            Ok(entries) => unread.extend(entries.flatten().map(|entry| entry.path())),
            Err(_) => files.push((
                path.strip_prefix(&classes).map_err(Error::internal)?.display().to_string(),
                fs::read(&path).map_err(Error::storage)?,
            )),
        }
    }
    Ok(files)
}

fn description_entry(class: &str) -> String {
    format!("META-INF/ladle/{class}.json")
}

pub fn pack(class: &RecordClass, code: Vec<(String, Vec<u8>)>) -> zip::result::ZipResult<Vec<u8>> {
    let manifest = ("META-INF/MANIFEST.MF".to_owned(), b"Manifest-Version: 1.0\r\n\r\n".to_vec());
    let description =
        (description_entry(&class.record.full_class()), serde_json::json!(class).to_string().into_bytes());
    let mut jar = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in [manifest, description].into_iter().chain(code) {
        jar.start_file(name, SimpleFileOptions::default())?;
        jar.write_all(&bytes)?;
    }
    Ok(jar.finish()?.into_inner())
}

impl RecordClass {
    /// Reads a record class's description from a jar, without running any of the jar's code.
    pub fn from_jar(path: &Path, name: &str) -> Result<Self> {
        let failed = |cause: &dyn std::fmt::Display| {
            Error::invalid(format!("cannot read the class {} in {}: {cause}", quoted(name), path.display()))
        };
        let mut jar =
            ZipArchive::new(File::open(path).map_err(|error| failed(&error))?).map_err(|error| failed(&error))?;
        let mut read = |entry: &str| {
            let mut bytes = Vec::new();
            Some(
                jar.by_name(entry)
                    .ok()?
                    .take(MAX_ENTRY_BYTES)
                    .read_to_end(&mut bytes)
                    .map(|_| bytes)
                    .map_err(|error| failed(&error)),
            )
        };
        match (read(&description_entry(name)), read(&(name.replace('.', "/") + ".class"))) {
            (Some(description), _) => serde_json::from_slice(&description?).map_err(|error| failed(&error)),
            (_, Some(code)) => sqoops::describe(name, &code?).map_err(|cause| failed(&cause)),
            _ => Err(failed(&"it is not there. Check --class-name")),
        }
    }
}
