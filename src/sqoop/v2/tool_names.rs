//! The names of Sqoop 2's tools, and the lines around a tool's output that scripts look for.

const PACKAGE: &str = "org.apache.sqoop.tools.tool.";

const NAMES: [&str; 9] = [
    "Verify",
    "Upgrade",
    "RepositoryDump",
    "RepositoryLoad",
    "RepositoryCopy",
    "RepositoryEncryption",
    "Purge",
    "Backup",
    "Restore",
];

/// As in Sqoop, a tool goes by its name in any letter case, or by its class.
pub fn name_of(typed: &str) -> Option<String> {
    let name = typed.strip_prefix(PACKAGE).and_then(|class| class.strip_suffix("Tool")).unwrap_or(typed);
    NAMES.into_iter().find(|known| known.eq_ignore_ascii_case(name)).map(str::to_ascii_lowercase)
}

/// `tool` is a name as [`name_of`] gives it.
pub fn opening_line(tool: &str) -> String {
    format!("Running tool: {}", class_of(tool))
}

pub fn closing_lines(tool: &str, has_succeeded: bool) -> Vec<String> {
    let mut lines = Vec::new();
    if tool == "verify" {
        let verdict = if has_succeeded {
            "Verification was successful."
        } else {
            "Verification has failed, for the reasons above."
        };
        lines.push(verdict.to_owned());
    }
    lines.push(format!("Tool {} has {}.", class_of(tool), if has_succeeded { "finished correctly" } else { "failed" }));
    lines
}

fn class_of(tool: &str) -> String {
    let name = NAMES.into_iter().find(|known| known.eq_ignore_ascii_case(tool)).unwrap_or(tool);
    format!("class {PACKAGE}{name}Tool")
}
