//! Reads one of Hadoop's XML files as Hadoop's `Configuration` does.
//!
//! That goes through the elements in order, by their local names, and does not mind how they are nested.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8};
use percent_encoding::percent_decode_str;
use roxmltree::{Document, Node, ParsingOptions};

use crate::data::error::{Error, Result, quoted};

const MAX_INCLUDE_DEPTH: usize = 8;
const MAX_ELEMENT_DEPTH: usize = 100;

pub struct Property {
    pub name: String,
    /// `None` for an empty element, which leaves an earlier value as it is.
    pub value: Option<String>,
    pub is_final: bool,
}

/// Trims as Java does.
pub fn trim(text: &str) -> &str {
    text.trim_matches(|letter| letter <= ' ')
}

/// The properties of a file and of those that it includes, in order.
pub fn read(file: &Path, conf_dir: Option<&Path>) -> Result<Vec<Property>> {
    // Hadoop looks on its class path, and then beside the first file, even for an include in an include.
    let folders: Vec<_> = conf_dir.into_iter().chain(file.parent()).collect();
    Reader::new(file, &folders, 0).read()
}

fn unreadable(file: &Path, cause: impl Display) -> Error {
    Error::invalid(format!("cannot read Hadoop's settings in {file:?}: {cause}"))
}

struct Reader<'a> {
    file: &'a Path,
    /// Where a relative include is looked for.
    folders: &'a [&'a Path],
    include_depth: usize,
    properties: Vec<Property>,
    name: Option<String>,
    value: Option<String>,
    is_final: bool,
    /// All text since the start of the last field.
    text: String,
    /// The `href` of the open include, if its file is missing.
    missing: Option<String>,
    has_fallback: bool,
}

impl<'a> Reader<'a> {
    fn new(file: &'a Path, folders: &'a [&'a Path], include_depth: usize) -> Self {
        Self {
            file,
            folders,
            include_depth,
            properties: Vec::new(),
            name: None,
            value: None,
            is_final: false,
            text: String::new(),
            missing: None,
            has_fallback: false,
        }
    }

    fn read(mut self) -> Result<Vec<Property>> {
        if self.include_depth > MAX_INCLUDE_DEPTH {
            return Err(unreadable(self.file, format_args!("includes are nested more than {MAX_INCLUDE_DEPTH} deep")));
        }
        let text = read_text(self.file)?;
        let entities = external_entities(self.file, &text);
        let resolve = |_: Option<&str>, address: &str| Ok(entities.get(address).and_then(|text| text.as_deref().ok()));
        let options = ParsingOptions { allow_dtd: true, entity_resolver: Some(&resolve), ..ParsingOptions::default() };
        let document = Document::parse_with_options(&text, options).map_err(|error| {
            // A file that is missing matters only if its entity is used.
            let is_of_an_entity = matches!(error, roxmltree::Error::UnknownEntityReference(..));
            match entities.values().find_map(|text| text.as_ref().err()) {
                Some(cause) if is_of_an_entity => unreadable(self.file, &error).and(cause),
                _ => unreadable(self.file, &error).with_source(error),
            }
        })?;
        self.visit(document.root_element(), 0)?;
        Ok(self.properties)
    }

    fn visit(&mut self, element: Node, depth: usize) -> Result<()> {
        if depth > MAX_ELEMENT_DEPTH {
            return Err(unreadable(self.file, format_args!("elements are nested more than {MAX_ELEMENT_DEPTH} deep")));
        }
        self.start(element)?;
        for child in element.children() {
            if child.is_element() {
                self.visit(child, depth + 1)?;
            } else if child.is_text() {
                self.text.push_str(child.text().unwrap_or_default());
            }
        }
        self.end(element)
    }

    fn start(&mut self, element: Node) -> Result<()> {
        let attribute = |name| element.attributes().find(|it| it.name() == name).map(|it| it.value());
        match element.tag_name().name() {
            "property" => {
                self.name = attribute("name").map(str::to_owned);
                self.value = attribute("value").map(str::to_owned);
                self.is_final = attribute("final") == Some("true");
            }
            "name" | "value" | "final" | "source" | "tag" => self.text.clear(),
            "include" => {
                if let Some(href) = attribute("href") {
                    self.include(href)?;
                }
            }
            "fallback" => self.has_fallback = true,
            _ => {}
        }
        Ok(())
    }

    fn end(&mut self, element: Node) -> Result<()> {
        match element.tag_name().name() {
            "name" if !self.text.is_empty() => self.name = Some(trim(&self.text).to_owned()),
            "value" if !self.text.is_empty() => self.value = Some(self.text.clone()),
            "final" => self.is_final = self.text == "true",
            "include" => {
                if let Some(href) = self.missing.take()
                    && !self.has_fallback
                {
                    return Err(unreadable(self.file, format_args!("it includes {}, which is missing", quoted(href))));
                }
                self.has_fallback = false;
            }
            "property" => {
                let is_in_an_unused_fallback = self.has_fallback && self.missing.is_none();
                if let Some(name) = self.name.clone()
                    && !is_in_an_unused_fallback
                {
                    self.properties.push(Property { name, value: self.value.clone(), is_final: self.is_final });
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn include(&mut self, href: &str) -> Result<()> {
        let places = match file_url(href).map_err(|cause| unreadable(self.file, cause))? {
            Some(path) => vec![path],
            None => self.folders.iter().map(|folder| folder.join(href)).collect(),
        };
        match places.iter().find(|place| place.exists()) {
            Some(file) => self.properties.extend(Reader::new(file, self.folders, self.include_depth + 1).read()?),
            None => self.missing = Some(href.to_owned()),
        }
        Ok(())
    }
}

/// The path of a `file:` URL, and `None` for what is no URL.
fn file_url(address: &str) -> Result<Option<PathBuf>, String> {
    let Some((scheme, rest)) = address.split_once(':').filter(|(scheme, _)| !scheme.contains('/')) else {
        return Ok(None);
    };
    let path = rest.strip_prefix("//localhost").or(rest.strip_prefix("//")).unwrap_or(rest);
    if !scheme.eq_ignore_ascii_case("file") || (path.len() < rest.len() && !path.starts_with('/')) {
        return Err(format!("it refers to {}, and Ladle reads only local files. Copy it here", quoted(address)));
    }
    Ok(Some(percent_decode_str(path).decode_utf8_lossy().as_ref().into()))
}

/// By their addresses, the texts of the entities that are declared with `SYSTEM`. The parser must borrow them.
fn external_entities(file: &Path, text: &str) -> HashMap<String, Result<String>> {
    let addresses = RefCell::new(Vec::new());
    let note = |_: Option<&str>, address: &str| {
        addresses.borrow_mut().push(address.to_owned());
        Ok(Some(""))
    };
    let options = ParsingOptions { allow_dtd: true, entity_resolver: Some(&note), ..ParsingOptions::default() };
    // The second pass reports any error.
    let _ = Document::parse_with_options(text, options);
    let read = |address: &str| {
        let path = file_url(address).map_err(Error::invalid)?.unwrap_or_else(|| address.into());
        let text = read_text(&file.with_file_name("").join(path))?;
        Ok(text[declaration(&text).map_or(0, str::len)..].to_owned())
    };
    addresses.take().into_iter().map(|address| (address.clone(), read(&address))).collect()
}

/// The `<?xml ...?>` at the start of a text.
fn declaration(text: &str) -> Option<&str> {
    if !text.strip_prefix("<?xml")?.starts_with(char::is_whitespace) {
        return None;
    }
    text.split_inclusive("?>").next()
}

/// Decodes a file by its byte order mark, else by its declaration, else as UTF-8.
fn read_text(file: &Path) -> Result<String> {
    let bytes = fs::read(file).map_err(|error| unreadable(file, &error).with_source(error))?;
    let rough = String::from_utf8_lossy(&bytes);
    let declared = declaration(&rough).and_then(|it| it.split_once("encoding")?.1.split(['"', '\'']).nth(1));
    let encoding = match declared {
        Some(label) => Encoding::for_label(label.as_bytes())
            .ok_or_else(|| unreadable(file, format_args!("its encoding {} is unknown", quoted(label))))?,
        None => UTF_8,
    };
    let (text, encoding, has_errors) = encoding.decode(&bytes);
    if has_errors {
        return Err(unreadable(file, format_args!("it is not valid {}", encoding.name())));
    }
    Ok(text.into_owned())
}
