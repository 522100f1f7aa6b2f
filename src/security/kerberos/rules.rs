//! Hadoop's `auth_to_local` rules, which turn a principal into a user's name.

use regex::{Captures, Regex, RegexBuilder};

use super::principal::default_realm;
use crate::data::error::{Error, Result, quoted};

#[derive(Default)]
pub struct NameRules {
    rules: Vec<Rule>,
    default_realm: Option<String>,
    /// Under the mechanism `MIT`, a name may have an `@`, and a principal that no rule matches is its own name.
    keeps_realms: bool,
}

/// Whether a principal's KDC tells `alice` from `Alice`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum LetterCase {
    Significant,
    /// As in Active Directory, which puts the name into the ticket as the user has typed it.
    Ignored,
}

struct Rule {
    /// `None` is `DEFAULT`: the first component of a principal of the default realm.
    rewrite: Option<Rewrite>,
    lowers_case: bool,
}

/// `RULE:[COMPONENTS:FORMAT](FILTER)s/PATTERN/REPLACEMENT/g`
struct Rewrite {
    components: usize,
    format: String,
    filter: Option<Pattern>,
    substitution: Option<(Pattern, String)>,
    replaces_all: bool,
}

struct Pattern {
    exact: Regex,
    in_any_case: Regex,
}

/// A name in lower case. `None` if it has one of the signs that only look like a letter and would turn into it, such
/// as the Kelvin sign.
pub fn fold_case(name: &str) -> Option<String> {
    const LOOKALIKES: [char; 4] = ['\u{17f}', '\u{2126}', '\u{212a}', '\u{212b}'];
    if name.contains(LOOKALIKES) { None } else { Some(name.to_lowercase()) }
}

impl NameRules {
    pub const KEY: &str = "hadoop.security.auth_to_local";
    pub const MECHANISM_KEY: &str = "hadoop.security.auth_to_local.mechanism";

    /// No text means `DEFAULT`, and no mechanism `hadoop`.
    pub fn new(text: Option<&str>, mechanism: Option<&str>) -> Result<Self> {
        let rules = Self::for_realm(text.unwrap_or("DEFAULT"), default_realm());
        rules.map_err(|error| error.within(Self::KEY))?.with_mechanism(mechanism.unwrap_or("hadoop"))
    }

    fn with_mechanism(self, mechanism: &str) -> Result<Self> {
        match mechanism.to_ascii_lowercase().as_str() {
            "hadoop" => Ok(self),
            "mit" => Ok(Self { keeps_realms: true, ..self }),
            _ => Err(Error::invalid(format!(
                "{} cannot be {}. Give hadoop or MIT",
                Self::MECHANISM_KEY,
                quoted(mechanism)
            ))),
        }
    }

    fn for_realm(text: &str, default_realm: Option<String>) -> Result<Self> {
        let mut rest = text.trim();
        let mut rules = Vec::new();
        while !rest.is_empty() {
            let start = rest;
            let rule = Rule::parse(&mut rest);
            rules.push(rule.ok_or_else(|| Error::invalid(format!("cannot read the rule at {}", quoted(start))))?);
            rest = rest.trim_start();
        }
        Ok(Self { rules, default_realm, keeps_realms: false })
    }

    /// The error is a sentence for the administrator.
    pub fn user_of(&self, principal: &str) -> Result<String, String> {
        self.user_in_case(principal, LetterCase::Significant)
    }

    /// Where the letter case is ignored, the rules get a user's name in lower case and match it in any case, so that no
    /// spelling avoids a rule. A service's name, such as `HTTP/host`, keeps its case.
    pub fn user_in_case(&self, principal: &str, case: LetterCase) -> Result<String, String> {
        let (name, realm) = principal.split_once('@').unwrap_or((principal, ""));
        let folded = if case == LetterCase::Ignored && !name.contains('/') { fold_case(name) } else { None };
        let case = if folded.is_some() { LetterCase::Ignored } else { LetterCase::Significant };
        let name = folded.as_deref().unwrap_or(name);
        let parts: Vec<_> = [realm].into_iter().chain(name.split('/')).collect();
        // An escaped separator would let one principal pass for another.
        let is_plain = parts.len() <= 3 && !principal.contains('\\') && !realm.contains(['@', '/']);
        let apply = |rule: &Rule| {
            let user = match &rule.rewrite {
                Some(rewrite) => rewrite.apply(&parts, case)?,
                None if self.default_realm.as_deref() == Some(realm) => parts[1].to_owned(),
                None => return None,
            };
            Some(if rule.lowers_case { user.to_lowercase() } else { user })
        };
        let mut user = self.rules.iter().find_map(apply);
        if user.is_none() && self.keeps_realms && !realm.is_empty() {
            user = Some(format!("{name}@{realm}"));
        }
        // Hadoop's `MIT` allows a `/` too, but the home of such a user would lie inside another's.
        let user = user.filter(|user| is_plain && !user.contains('/') && (self.keeps_realms || !user.contains('@')));
        user.ok_or_else(|| format!("no rule of {} makes a user's name of {}", Self::KEY, quoted(principal)))
    }
}

fn eat(rest: &mut &str, prefix: &str) -> bool {
    let Some(after) = rest.strip_prefix(prefix) else { return false };
    *rest = after;
    true
}

fn until<'a>(rest: &mut &'a str, end: char) -> Option<&'a str> {
    let (taken, after) = rest.split_once(end)?;
    *rest = after;
    Some(taken)
}

impl Rule {
    fn parse(rest: &mut &str) -> Option<Self> {
        let rewrite = if eat(rest, "DEFAULT") { None } else { Some(Rewrite::parse(rest)?) };
        eat(rest, "/");
        Some(Self { rewrite, lowers_case: eat(rest, "L") })
    }
}

impl Rewrite {
    fn parse(rest: &mut &str) -> Option<Self> {
        *rest = rest.strip_prefix("RULE:[")?;
        let components = until(rest, ':')?.parse().ok()?;
        let format = until(rest, ']')?.to_owned();
        let filter = if eat(rest, "(") { Some(java_pattern(&format!("^(?:{})$", until(rest, ')')?))?) } else { None };
        let substitution =
            if eat(rest, "s/") { Some((java_pattern(until(rest, '/')?)?, until(rest, '/')?.to_owned())) } else { None };
        let rewrite = Self { components, format, filter, substitution, replaces_all: eat(rest, "g") };
        // The format may name only the components that a principal has.
        fill(&rewrite.format, |index| if index <= components { Some("") } else { None })?;
        Some(rewrite)
    }

    /// `parts` is the realm, and then the components.
    fn apply(&self, parts: &[&str], case: LetterCase) -> Option<String> {
        if parts.len() != self.components + 1 {
            return None;
        }
        let text = fill(&self.format, |index| parts.get(index).copied())?;
        if self.filter.as_ref().is_some_and(|filter| !filter.regex(case).is_match(&text)) {
            return None;
        }
        let Some((pattern, replacement)) = &self.substitution else { return Some(text) };
        let replace = |groups: &Captures| {
            fill(replacement, |index| Some(groups.get(index).map_or("", |group| group.as_str()))).unwrap_or_default()
        };
        Some(pattern.regex(case).replacen(&text, usize::from(!self.replaces_all), replace).into_owned())
    }
}

impl Pattern {
    fn regex(&self, case: LetterCase) -> &Regex {
        match case {
            LetterCase::Significant => &self.exact,
            LetterCase::Ignored => &self.in_any_case,
        }
    }
}

/// Replaces `$0` to `$9`. A backslash makes the next character plain.
fn fill<'a>(template: &str, value: impl Fn(usize) -> Option<&'a str>) -> Option<String> {
    let mut letters = template.chars();
    let mut filled = String::new();
    while let Some(letter) = letters.next() {
        match letter {
            '$' => filled.push_str(value(letters.next()?.to_digit(10)? as usize)?),
            '\\' => filled.push(letters.next()?),
            plain => filled.push(plain),
        }
    }
    Some(filled)
}

/// Cloudera Manager writes realms between Java's `\Q` and `\E`.
fn java_pattern(pattern: &str) -> Option<Pattern> {
    let mut pieces = pattern.split("\\Q");
    let mut translated = pieces.next()?.to_owned();
    for piece in pieces {
        let (literal, after) = piece.split_once("\\E").unwrap_or((piece, ""));
        translated = translated + &regex::escape(literal) + after;
    }
    let in_any_case = RegexBuilder::new(&translated).case_insensitive(true).build().ok()?;
    Some(Pattern { exact: Regex::new(&translated).ok()?, in_any_case })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_apply_in_order_as_in_hadoop() {
        let text = r"RULE:[2:$1@$0]([nd]n@HOME)s/.*/hdfs/
            RULE:[1:$1@$0](.*@\QAD.CORP\E$)s/@\QAD.CORP\E$///L
            RULE:[2:$1-$2](a\.b.*)s/\./_/g RULE:[1:$1@$0](.*@SWAP)s/(.)(.)@.*/$2x$1/
            RULE:[1:$1@$0](.*@RAW)
            DEFAULT";
        let rules = NameRules::for_realm(text, Some("HOME".to_owned())).unwrap();
        for (principal, user) in [
            ("nn/host@HOME", Some("hdfs")),
            ("inn/host@HOME", Some("inn")),
            ("Ann@AD.CORP", Some("ann")),
            ("Ann@ADXCORP", None),
            ("a.b/c.d@ANY", Some("a_b-c_d")),
            ("ab@SWAP", Some("bxa")),
            ("ann@RAW", None),
            ("HTTP/host@HOME", Some("HTTP")),
            ("ann@OTHER", None),
            ("a/b/c@HOME", None),
            (r"ann\@HOME@OTHER", None),
        ] {
            assert_eq!(rules.user_of(principal).ok().as_deref(), user, "{principal}");
        }
    }

    #[test]
    fn where_letter_case_is_ignored_every_spelling_meets_the_same_rule() {
        let text = "RULE:[1:$1@$0](hdfs@AD)s/.*/nobody/ RULE:[1:$1@$0](SVC_.*@AD)s/SVC_(.*)@AD/$1/ DEFAULT";
        let rules = NameRules::for_realm(text, Some("AD".to_owned())).unwrap();
        for (principal, ignoring_case, heeding_case) in [
            ("Alice@AD", "alice", "Alice"),
            ("JÖRG@AD", "jörg", "JÖRG"),
            ("HDFS@AD", "nobody", "HDFS"),
            ("SVC_Etl@AD", "etl", "Etl"),
            ("svc_etl@AD", "etl", "svc_etl"),
            ("HTTP/host@AD", "HTTP", "HTTP"),
            ("\u{212a}ate@AD", "\u{212a}ate", "\u{212a}ate"),
        ] {
            assert_eq!(rules.user_in_case(principal, LetterCase::Ignored).unwrap(), ignoring_case);
            assert_eq!(rules.user_of(principal).unwrap(), heeding_case);
        }
    }

    #[test]
    fn under_the_mechanism_of_mit_a_name_may_keep_its_realm() {
        let rules = |mechanism| {
            NameRules::for_realm("RULE:[1:$1@$0](.*@RAW)/L DEFAULT", Some("HOME".to_owned()))?.with_mechanism(mechanism)
        };
        for (principal, user) in [
            ("Ann@RAW", Some("ann@raw")),
            ("ann@OTHER", Some("ann@OTHER")),
            ("ann/host@HOME", Some("ann")),
            ("ann/host@OTHER", None),
        ] {
            assert_eq!(rules("MIT").unwrap().user_of(principal).ok().as_deref(), user, "{principal}");
        }
        assert!(rules("hadoop").unwrap().user_of("ann@OTHER").is_err());
        assert!(rules("heimdal").is_err());
    }

    #[test]
    fn a_broken_rule_is_named() {
        for text in ["RULE:[1:$2]", "RULE:[x:$1]", "RULE:[1:$1](", "RULE:[1:$1]s/(/a/", "DEFAULT rule"] {
            assert!(NameRules::for_realm(text, None).is_err(), "{text}");
        }
    }

    #[test]
    fn survives_fuzzing() {
        let sample = r"RULE:[2:$1@$0](.*@A\.ORG)s/(.)@.*/$1x/g/L RULE:[1:$1] DEFAULT";
        crate::fuzz::text(&[sample], |text| {
            NameRules::for_realm(text, None).is_ok_and(|rules| rules.user_of("ann/host@A.ORG").is_ok())
        });
        let rules = NameRules::for_realm(sample, Some("B.ORG".to_owned())).unwrap();
        crate::fuzz::text(&["ann/host@A.ORG", "bob@B.ORG"], |principal| {
            rules.user_in_case(principal, LetterCase::Ignored).is_ok()
        });
    }
}
