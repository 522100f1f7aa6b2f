//! Numbers with a decimal comma, or with marks between their thousands.

/// What groups thousands beside either decimal separator.
const GROUPERS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}'];

/// The plain digits of `text`, if it is a number with this decimal separator.
pub fn reading(text: &str, separator: char) -> Option<String> {
    let other = if separator == '.' { ',' } else { '.' };
    let (sign, unsigned) = match text.strip_prefix(['-', '\u{2212}']) {
        Some(rest) => ("-", rest),
        None => ("", text.strip_prefix('+').unwrap_or(text)),
    };
    let (digits, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let (whole, fraction) = digits.split_once(separator).unwrap_or((digits, ""));
    let groups: Vec<_> = whole.split(|mark| mark == other || GROUPERS.contains(&mark)).collect();
    let are_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    if !groups.iter().all(|group| are_digits(group)) || !are_digits(fraction) || whole.len() + fraction.len() == 0 {
        return None;
    }
    if let [first, others @ ..] = &groups[..]
        && !others.is_empty()
        && (!(1..=3).contains(&first.len()) || first.starts_with('0') || others.iter().any(|group| group.len() != 3))
    {
        return None;
    }
    let point = if fraction.is_empty() { "" } else { "." };
    Some(format!("{sign}{}{point}{fraction}{exponent}", groups.concat()))
}

/// Whether it is like 1.234, whose point could also group thousands.
pub fn has_unclear_point(text: &[u8]) -> bool {
    let text = text.trim_ascii();
    matches!(text, [.., b'.', _, _, _]) && str::from_utf8(text).is_ok_and(|text| reading(text, ',').is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousands_count_only_in_groups_of_three() {
        for (text, with_point, with_comma) in [
            ("1,5", None, Some("1.5")),
            ("0,125", None, Some("0.125")),
            ("1,234", Some("1234"), Some("1.234")),
            ("-1,234.50", Some("-1234.50"), None),
            ("1.234.567,8", None, Some("1234567.8")),
            ("1\u{a0}234", Some("1234"), Some("1234")),
            ("1,5E-7", None, Some("1.5E-7")),
            ("12,34,56", None, None),
            ("1 5", None, None),
            (",", None, None),
        ] {
            assert_eq!(reading(text, '.').as_deref(), with_point, "{text}");
            assert_eq!(reading(text, ',').as_deref(), with_comma, "{text}");
        }
    }
}
