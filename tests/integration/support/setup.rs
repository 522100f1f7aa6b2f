//! What is fetched once into the user's cache folder.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use super::quick::assert_not_quick;

pub(super) const INSTALL_HINT: &str = "Run `make test`, which installs what the tests need.";

/// A path inside the project's `tests` folder.
pub fn tests_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(relative)
}

/// The folder of the jars that `pom`, a path inside `tests`, depends on.
pub fn jars(pom: &str, profile: Option<&str>) -> PathBuf {
    assert_not_quick("Maven");
    printed_path(Command::new(tests_path("setup/jars")).arg(tests_path(pom)).args(profile))
}

/// Built anew for each run of the tests. It is not beside `ladle`, so that only those who ask for it have it.
pub fn bridge_jar() -> PathBuf {
    static JAR: OnceLock<PathBuf> = OnceLock::new();
    assert_not_quick("a JDK");
    let build = || {
        let jar = Path::new(env!("CARGO_TARGET_TMPDIR")).join("ladle-bridge.jar");
        printed_path(Command::new(tests_path("../src/bridge/java/build")).arg(&jar));
        jar
    };
    JAR.get_or_init(build).clone()
}

pub(super) fn virtual_environment() -> PathBuf {
    printed_path(Command::new(tests_path("setup/venv")).arg(tests_path("requirements.txt")))
}

pub fn printed_path(script: &mut Command) -> PathBuf {
    let output = script.output().unwrap();
    assert!(output.status.success(), "{script:?} failed. {INSTALL_HINT}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim_end().into()
}
