//! Whether a user's query gives the same rows in several splits as in one.
//!
//! It does if `$CONDITIONS` only filters its result. Whatever is not plainly of that shape is read as one split, which
//! is always right. So this need not parse any dialect: it looks at words and parentheses.

use crate::data::sql_text;
use crate::job::CONDITIONS;

const MAX_DEPTH: usize = 64;
/// Each split would choose its own rows, or number them anew.
const CHOOSING_WORDS: [&str; 9] =
    ["LIMIT", "OFFSET", "FETCH", "TOP", "ROWNUM", "SAMPLE", "TABLESAMPLE", "QUALIFY", "CONNECT"];
const CHANCE: [&str; 12] = [
    "RAND",
    "RANDOM",
    "RANDOMBLOB",
    "DBMS_RANDOM",
    "UUID",
    "UUID_SHORT",
    "UUIDV4",
    "UUIDV7",
    "UUID_GENERATE_V4",
    "NEWID",
    "SYS_GUID",
    "GEN_RANDOM_UUID",
];
const AGGREGATES: [&str; 5] = ["COUNT", "SUM", "MIN", "MAX", "AVG"];
const CLAUSES: [&str; 7] = ["FROM", "WHERE", "GROUP", "HAVING", "WINDOW", "ORDER", "FOR"];
const MISPLACED: &str = "a $CONDITIONS that is not one of the ANDs in its outermost WHERE";

#[derive(PartialEq)]
enum Token {
    /// In upper case.
    Word(String),
    Group(Vec<Token>),
}

impl Token {
    fn is(&self, word: &str) -> bool {
        matches!(self, Self::Word(own) if own == word)
    }

    fn is_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.is(word))
    }
}

/// What keeps the query from being cut by `key`, in words.
pub fn obstacle(sql: &str, key: &str) -> Option<String> {
    let Some((query, key)) = tokens(sql).zip(tokens(key)) else { return Some("its parentheses".to_owned()) };
    // The strings of some dialects end elsewhere, and may hide one.
    if count_conditions(&query) != sql.matches(CONDITIONS).count() && sql.contains('\\') {
        return Some(MISPLACED.to_owned());
    }
    check(&query, &key).err()
}

/// What would give a row another split key in each statement, in words.
pub fn chance_in(key: &str) -> Option<String> {
    find_chance(&tokens(key)?).map(|word| format!("{word} in the split key"))
}

/// The word by which a view's definition could give each statement other rows, or other values.
pub fn unsteady_word(definition: &str) -> Option<String> {
    let definition = tokens(definition)?;
    let choosing = || definition.split(|token| token.is("UNION")).find_map(find_choosing);
    find_chance(&definition).or_else(choosing)
}

fn find_chance(tokens: &[Token]) -> Option<String> {
    tokens.iter().enumerate().find_map(|(index, token)| match (token, tokens.get(index + 1)) {
        (Token::Group(inside), _) => find_chance(inside),
        (Token::Word(word), Some(next))
            if token.is_any(&CHANCE) && (matches!(next, Token::Group(_)) || next.is(".")) =>
        {
            Some(word.clone())
        }
        (Token::Word(_), _) => None,
    })
}

/// A subquery among the values may choose its row, since that leaves the rows of the result as they are.
fn find_choosing(select: &[Token]) -> Option<String> {
    let (with, rest) = split_off_with(select);
    let sources = [with, clause(rest, "FROM"), clause(rest, "WHERE")];
    let in_sources = || sources.iter().find_map(|source| find_word(source, &CHOOSING_WORDS, true));
    find_word(select, &CHOOSING_WORDS, false).or_else(in_sources)
}

fn split_off_with(select: &[Token]) -> (&[Token], &[Token]) {
    select.split_at(select.iter().position(|token| token.is("SELECT")).unwrap_or(0))
}

fn tokens(sql: &str) -> Option<Vec<Token>> {
    let mut open = vec![Vec::new()];
    for token in sql_text::tokens(sql).map(|found| found.as_str()) {
        match token {
            "(" if open.len() > MAX_DEPTH => return None,
            "(" => open.push(Vec::new()),
            ")" => {
                let group = open.pop()?;
                open.last_mut()?.push(Token::Group(group));
            }
            word => open.last_mut()?.push(Token::Word(word.to_uppercase())),
        }
    }
    if open.len() == 1 { open.pop() } else { None }
}

fn count_conditions(tokens: &[Token]) -> usize {
    let count = |token: &Token| match token {
        Token::Group(inside) => count_conditions(inside),
        word => usize::from(word.is(CONDITIONS)),
    };
    tokens.iter().map(count).sum()
}

/// The first of these words, with or without those of subqueries.
fn find_word(tokens: &[Token], words: &[&str], enters_subqueries: bool) -> Option<String> {
    tokens.iter().find_map(|token| match token {
        Token::Word(word) if words.contains(&word.as_str()) => Some(word.clone()),
        Token::Word(_) => None,
        Token::Group(inside) if is_query(inside) && !enters_subqueries => None,
        Token::Group(inside) => find_word(inside, words, enters_subqueries),
    })
}

fn is_query(tokens: &[Token]) -> bool {
    tokens.first().is_some_and(|first| first.is_any(&["SELECT", "WITH"]))
}

fn check(query: &[Token], key: &[Token]) -> Result<(), String> {
    if let Some(word) = find_word(query, &["EXCEPT", "INTERSECT", "MINUS"], false) {
        return Err(format!("its {word}"));
    }
    for (index, branch) in query.split(|token| token.is("UNION")).enumerate() {
        match branch {
            _ if index == 0 => check_select(branch, key)?,
            [all, select @ ..] if all.is("ALL") => check_select(select, key)?,
            _ => return Err("its UNION".to_owned()),
        }
    }
    Ok(())
}

fn check_select(select: &[Token], key: &[Token]) -> Result<(), String> {
    if let [Token::Group(inside)] = select {
        return check(inside, key);
    }
    let spans_rows = || find_word(select, &["OVER", ":=", "ROLLUP", "CUBE", "GROUPING"], false);
    if let Some(word) = find_choosing(select).or_else(spans_rows) {
        return Err(format!("its {word}"));
    }
    let (with, select) = split_off_with(select);
    let from = clause(select, "FROM");
    // The key may be such a value of a subquery.
    if let Some(word) = find_chance(with).or_else(|| find_chance(from)) {
        return Err(format!("its {word}"));
    }
    // Rows that differ in the key are never made one.
    let lists_key = |items: &[Token]| items.split(|token| token.is(",")).any(|item| item == key);
    if let [distinct, items @ ..] = clause(select, "SELECT")
        && distinct.is_any(&["DISTINCT", "DISTINCTROW", "UNIQUE"])
        && (items.first().is_some_and(|first| first.is("ON")) || !lists_key(items))
    {
        return Err("its DISTINCT".to_owned());
    }
    if let [_by, items @ ..] = clause(select, "GROUP")
        && !lists_key(items)
    {
        return Err("its GROUP BY, which lacks the split column,".to_owned());
    }
    if clause(select, "GROUP").is_empty() && calls_an_aggregate(clause(select, "SELECT")) {
        return Err("its aggregate".to_owned());
    }
    let count = count_conditions(with) + count_conditions(select);
    match from {
        _ if count == 1 && is_filtered(clause(select, "WHERE")) => Ok(()),
        [Token::Group(inside), alias @ ..]
            if alias.len() <= 2 && count_conditions(inside) == count && is_query(inside) && !has_group(select) =>
        {
            check(inside, key)
        }
        _ => Err(MISPLACED.to_owned()),
    }
}

fn calls_an_aggregate(tokens: &[Token]) -> bool {
    let is_call = |pair: &[Token]| matches!(pair, [name, Token::Group(_)] if name.is_any(&AGGREGATES));
    let has_one_inside =
        |token: &Token| matches!(token, Token::Group(inside) if !is_query(inside) && calls_an_aggregate(inside));
    tokens.windows(2).any(is_call) || tokens.iter().any(has_one_inside)
}

/// Around a subquery, the key's name may stand for another column than inside it.
fn has_group(select: &[Token]) -> bool {
    select.iter().any(|token| token.is_any(&["GROUP", "DISTINCT", "HAVING"]))
}

/// What follows the word, up to the next clause.
fn clause<'a>(select: &'a [Token], word: &str) -> &'a [Token] {
    // IS DISTINCT FROM starts no clause.
    let starts_clause = |at: &usize| !(select[*at].is("FROM") && *at > 0 && select[*at - 1].is("DISTINCT"));
    let Some(start) = (0..select.len()).filter(starts_clause).find(|at| select[*at].is(word)) else { return &[] };
    let end = (start + 1..select.len()).filter(starts_clause).find(|at| select[*at].is_any(&CLAUSES));
    &select[start + 1..end.unwrap_or(select.len())]
}

/// Whether no row passes the condition that `$CONDITIONS` would not let pass.
fn is_filtered(condition: &[Token]) -> bool {
    let has_alternative = condition.iter().any(|token| token.is_any(&["OR", "XOR", "|"]));
    !has_alternative
        && condition.split(|token| token.is("AND")).any(|term| match term {
            [Token::Group(inside)] => is_filtered(inside),
            [word] => word.is(CONDITIONS),
            _ => false,
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_that_conditions_only_filter_is_split() {
        for sql in [
            "select k from t where $CONDITIONS",
            "SELECT t.k, u.v FROM t LEFT JOIN u ON (t.k = u.k OR u.k IS NULL) WHERE (a OR b) AND $CONDITIONS ORDER BY k",
            "SELECT k, 'limit', \"top\" FROM t -- LIMIT 5\n WHERE ((k > 5) AND $CONDITIONS) /* or */",
            "SELECT k, (SELECT v FROM u ORDER BY v LIMIT 1) FROM t WHERE a IS DISTINCT FROM b AND $CONDITIONS",
            "SELECT k, sum(v) FROM t WHERE $CONDITIONS GROUP BY a, k HAVING sum(v) > 1",
            "SELECT k, uuid() FROM t WHERE rand() < 0.1 AND $CONDITIONS",
            "SELECT DISTINCT k, v FROM t WHERE $CONDITIONS",
            "SELECT k FROM t WHERE $CONDITIONS UNION ALL (SELECT k FROM u WHERE $CONDITIONS)",
            "SELECT * FROM (SELECT k FROM t WHERE $CONDITIONS) AS s",
            "WITH s AS (SELECT k, rank() OVER (ORDER BY v) FROM t) SELECT * FROM s WHERE $CONDITIONS",
        ] {
            assert_eq!(obstacle(sql, "k"), None, "{sql}");
        }
    }

    #[test]
    fn any_other_is_read_in_one_piece() {
        for (sql, cause) in [
            ("SELECT k FROM t WHERE $CONDITIONS ORDER BY k limit 8", "LIMIT"),
            ("SELECT TOP 8 k FROM t WHERE $CONDITIONS", "TOP"),
            ("SELECT k FROM t WHERE rownum < 8 AND $CONDITIONS", "ROWNUM"),
            ("SELECT k FROM (SELECT k FROM t LIMIT 8) s WHERE $CONDITIONS", "LIMIT"),
            ("SELECT k FROM t WHERE k IN (SELECT k FROM u LIMIT 8) AND $CONDITIONS", "LIMIT"),
            ("SELECT k FROM (SELECT random() AS k FROM t) s WHERE $CONDITIONS", "RANDOM"),
            ("SELECT coalesce(max(k), 0) k FROM t WHERE $CONDITIONS", "aggregate"),
            ("SELECT k, abs(sum(v) OVER ()) FROM t WHERE $CONDITIONS", "OVER"),
            ("SELECT k, @n := @n + 1 FROM t WHERE $CONDITIONS", ":="),
            ("SELECT min(k) k, a FROM t WHERE $CONDITIONS GROUP BY a", "GROUP BY"),
            ("SELECT k, sum(v) FROM t WHERE $CONDITIONS GROUP BY k WITH ROLLUP", "ROLLUP"),
            ("SELECT DISTINCT ON (a) a, k FROM t WHERE $CONDITIONS", "DISTINCT"),
            ("SELECT k FROM t WHERE $CONDITIONS UNION SELECT k FROM u", "UNION"),
            ("SELECT k FROM t WHERE $CONDITIONS EXCEPT SELECT k FROM u", "EXCEPT"),
            ("SELECT k FROM t WHERE $CONDITIONS UNION ALL SELECT k FROM u", "outermost"),
            ("SELECT k FROM t WHERE a OR b AND $CONDITIONS", "outermost"),
            ("SELECT k FROM t WHERE NOT $CONDITIONS", "outermost"),
            ("SELECT k FROM t LEFT JOIN u ON $CONDITIONS", "outermost"),
            ("SELECT k FROM t -- WHERE $CONDITIONS", "outermost"),
            ("SELECT k FROM t WHERE ($CONDITIONS", "parentheses"),
        ] {
            assert!(obstacle(sql, "k").is_some_and(|obstacle| obstacle.contains(cause)), "{sql}");
        }
    }
}
