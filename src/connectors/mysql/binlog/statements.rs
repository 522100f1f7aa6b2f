//! What a statement in the binlog means for a transaction or a table. Where it is unsure, it names too many tables.

use std::sync::LazyLock;

use regex::Regex;

use crate::data::definition::Place;

/// A comment that starts with `!` or `M!` is code, so only its start is passed over.
static TOKEN: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let passed = r"/\*M?![0-9]*|\*/|/\*.*?\*/|(?:--\s|#)[^\n]*|'(?:[^'\\]|\\.)*'";
    Regex::new(&format!(r#"(?s){passed}|(`(?:[^`]|``)*`|"(?:[^"]|"")*"|[0-9A-Za-z_$\P{{ASCII}}]+|[.(])"#)).ok()
});

#[derive(Debug, PartialEq)]
pub enum Statement {
    Commit,
    Rollback,
    Savepoint(String),
    RollbackTo(String),
    XaStart,
    /// These three have the transaction's id.
    XaEnd(String),
    XaCommit(String),
    XaRollback(String),
    Truncates(Names),
    Alters(Names),
    /// They have lost their rows, or got those of others.
    Replaces(Names),
    /// It has changed rows, which the log lacks. Through a trigger or a view, it can reach any table of these schemas.
    Writes(Vec<String>),
    Harmless,
}

/// Of tables with their schemas, in lower case.
#[derive(Debug, PartialEq)]
pub struct Names(Vec<Place>);

impl Names {
    pub fn has(&self, (schema, name): &Place) -> bool {
        // The statement is in its client's character set.
        let is =
            |found: &str, own: &str| found == own.to_lowercase() || (found.contains('\u{fffd}') && !own.is_ascii());
        self.0.iter().any(|found| is(&found.0, schema) && is(&found.1, name))
    }
}

fn unquoted(token: &str) -> String {
    let Some(quote) = ["`", "\""].into_iter().find(|quote| token.starts_with(quote)) else { return token.to_owned() };
    token[1..token.len() - 1].replace(&quote.repeat(2), quote)
}

/// The names that follow any token for which `leads` holds.
fn names(tokens: &[&str], default_schema: &str, leads: impl Fn(&str) -> bool) -> Names {
    let name = |index: usize| match tokens[index + 1..] {
        [schema, ".", name, ..] => Some((unquoted(schema), unquoted(name))),
        [name, ..] => Some((default_schema.to_lowercase(), unquoted(name))),
        [] => None,
    };
    Names((0..tokens.len()).filter(|index| leads(tokens[*index])).filter_map(name).collect())
}

pub fn classify(default_schema: &str, statement: &[u8]) -> Statement {
    if statement == b"BEGIN" {
        return Statement::Harmless;
    }
    let text = String::from_utf8_lossy(statement).to_lowercase();
    let found = TOKEN.iter().flat_map(|token| token.captures_iter(&text));
    let all = Vec::from_iter(found.filter_map(|found| Some(found.get(1)?.as_str())));
    let tokens = match all[..] {
        ["set", "statement", ..] => all.splitn(2, |token| *token == "for").last().unwrap_or_default(),
        _ => &all,
    };
    let id = || text.split_whitespace().nth(2).unwrap_or_default().to_owned();
    let after = |words: &[&str]| names(tokens, default_schema, |token| words.contains(&token));
    match tokens {
        ["commit", ..] => Statement::Commit,
        ["rollback"] => Statement::Rollback,
        ["savepoint", name] => Statement::Savepoint(unquoted(name)),
        ["rollback", "to", .., name] => Statement::RollbackTo(unquoted(name)),
        ["xa", "start" | "begin", ..] => Statement::XaStart,
        ["xa", "end", ..] => Statement::XaEnd(id()),
        ["xa", "commit", ..] => Statement::XaCommit(id()),
        ["xa", "rollback", ..] => Statement::XaRollback(id()),
        ["truncate", "table", ..] => Statement::Truncates(after(&["table"])),
        ["truncate", ..] => Statement::Truncates(after(&["truncate"])),
        ["alter", rest @ ..] if rest.iter().take(3).any(|token| *token == "table") => {
            let swaps_rows = |pair: &[&str]| match pair {
                ["truncate" | "exchange", "partition"]
                | ["import", "tablespace" | "partition"]
                | ["convert", "table"] => true,
                ["rename", next] => !["column", "index", "key"].contains(next),
                _ => false,
            };
            let names = after(&["table", "exists", "rename", "to", "as"]);
            if rest.windows(2).any(swaps_rows) { Statement::Replaces(names) } else { Statement::Alters(names) }
        }
        // MySQL logs it even if the table exists.
        ["create", "table", "if", ..] => Statement::Harmless,
        ["drop", "database" | "schema", .., name] | ["create", "or", "replace", "database" | "schema", name, ..] => {
            Statement::Writes(vec![unquoted(name)])
        }
        ["create", "table", ..] | ["create", "or", "replace", "table", ..] => Statement::Replaces(after(&["table"])),
        ["rename" | "drop", "table" | "tables", ..] => {
            Statement::Replaces(names(tokens, default_schema, |token| token != "."))
        }
        ["insert" | "replace" | "update" | "delete" | "load" | "select" | "do" | "call" | "with" | "(", ..] => {
            let qualifiers = tokens.windows(2).filter(|pair| pair[1] == ".").map(|pair| unquoted(pair[0]));
            Statement::Writes(qualifiers.chain([default_schema.to_lowercase()]).collect())
        }
        _ => Statement::Harmless,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_statement_names_the_tables_that_it_changes() {
        let orders = ("Shop".to_owned(), "Orders".to_owned());
        let effect = |schema: &str, sql: &str| match classify(schema, sql.as_bytes()) {
            Statement::Truncates(names) if names.has(&orders) => "truncates",
            Statement::Alters(names) if names.has(&orders) => "alters",
            Statement::Replaces(names) if names.has(&orders) => "replaces",
            Statement::Writes(schemas) if schemas.contains(&"shop".to_owned()) => "writes",
            _ => "",
        };
        for (schema, sql, wanted) in [
            ("shop", "TRUNCATE orders", "truncates"),
            ("", "/* app */ truncate TABLE `shop` . `ORDERS`", "truncates"),
            ("shop", "TRUNCATE other.orders", ""),
            ("other", "TRUNCATE orders", ""),
            ("shop", "/*!40000 ALTER TABLE \"orders\" DISABLE KEYS */", "alters"),
            ("shop", "SET STATEMENT max_statement_time=1 FOR ALTER ONLINE TABLE IF EXISTS orders FORCE", "alters"),
            ("shop", "ALTER TABLE p EXCHANGE PARTITION p0 WITH TABLE orders", "replaces"),
            ("shop", "ALTER TABLE new RENAME orders", "replaces"),
            ("shop", "ALTER TABLE a ADD orders int REFERENCES orders (id) COMMENT 'table orders'", ""),
            ("shop", "CREATE TABLE IF NOT EXISTS orders LIKE a", ""),
            ("shop", "CREATE OR REPLACE TABLE orders LIKE a", "replaces"),
            ("shop", "DROP TABLE IF EXISTS `a`,`orders` /* generated by server */", "replaces"),
            ("", "DROP DATABASE IF EXISTS shop", "writes"),
            ("shop", "CREATE TABLE a LIKE orders", ""),
            ("shop", "RENAME TABLE a TO b, c TO shop.orders", "replaces"),
            ("shop", "CREATE INDEX i ON orders (a)", ""),
            ("shop", "-- note\nUPDATE a SET b = 1", "writes"),
            ("other", "DELETE FROM `shop`.a", "writes"),
            ("other", "INSERT INTO a VALUES ('shop.orders')", ""),
        ] {
            assert_eq!(effect(schema, sql), wanted, "{sql}");
        }
        assert_eq!(classify("", b"ROLLBACK TO `a``b`"), Statement::RollbackTo("a`b".to_owned()));
        assert_eq!(classify("", b"XA COMMIT X'61',X'',1"), Statement::XaCommit("x'61',x'',1".to_owned()));
    }
}
