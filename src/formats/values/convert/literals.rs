//! The parts of PostgreSQL's text of arrays, ranges, shapes and rows. The server judges the syntax.

struct Part {
    text: Vec<u8>,
    is_quoted: bool,
}

/// Cuts at each of `delimiters` that is neither quoted nor escaped.
fn split(text: &[u8], delimiters: &[u8]) -> Vec<Part> {
    let mut parts = Vec::new();
    let mut part = Part { text: Vec::new(), is_quoted: false };
    let mut is_inside_quotes = false;
    let mut bytes = text.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => part.text.extend(bytes.next()),
            b'"' if is_inside_quotes && bytes.next_if_eq(&b'"').is_some() => part.text.push(b'"'),
            b'"' => {
                if !part.is_quoted && part.text.trim_ascii().is_empty() {
                    part.text.clear();
                }
                part.is_quoted = true;
                is_inside_quotes = !is_inside_quotes;
            }
            _ if is_inside_quotes => part.text.push(byte),
            _ if delimiters.contains(&byte) => {
                parts.push(std::mem::replace(&mut part, Part { text: Vec::new(), is_quoted: false }));
            }
            b' ' if part.is_quoted => {}
            _ => part.text.push(byte),
        }
    }
    parts.push(part);
    parts
}

/// The elements of an array of any dimensions, without those that are NULL.
pub fn elements(text: &[u8]) -> Vec<Vec<u8>> {
    // Its bounds may come first, as in `[0:1]={1,2}`.
    let start = memchr::memchr(b'{', text).unwrap_or(0);
    values(split(&text[start..], b"{},"), b"NULL")
}

/// The bounds of one range or of several, or the coordinates of a shape.
pub fn bounds(text: &[u8]) -> Vec<Vec<u8>> {
    values(split(text, b"{}[]()<>,"), b"empty")
}

/// The parts that are values, and not the word `for_none`.
fn values(parts: Vec<Part>, for_none: &[u8]) -> Vec<Vec<u8>> {
    let value = |part: Part| {
        if part.is_quoted {
            return Some(part.text);
        }
        let bare = part.text.trim_ascii();
        if bare.is_empty() || bare.eq_ignore_ascii_case(for_none) {
            return None;
        }
        Some(bare.to_vec())
    };
    parts.into_iter().filter_map(value).collect()
}

/// The fields of a row, with `None` for NULL.
pub fn fields(text: &[u8]) -> Vec<Option<Vec<u8>>> {
    let inside = text.trim_ascii().strip_prefix(b"(").and_then(|rest| rest.strip_suffix(b")")).unwrap_or_default();
    split(inside, b",")
        .into_iter()
        .map(|part| if part.is_quoted || !part.text.is_empty() { Some(part.text) } else { None })
        .collect()
}
