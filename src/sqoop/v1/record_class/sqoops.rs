//! Reads the fields, delimiters and null tokens out of a class that Sqoop 1.4 generated.

use cafebabe::attributes::AttributeData;
use cafebabe::bytecode::Opcode;
use cafebabe::constant_pool::{LiteralConstant, Loadable};
use cafebabe::{ClassFile, FieldAccessFlags};

use super::RecordClass;
use crate::data::java::{JavaType, RecordField, RecordName};
use crate::formats::options::TextOptions;

pub fn describe(name: &str, bytes: &[u8]) -> Result<RecordClass, String> {
    let class = cafebabe::parse_class(bytes).map_err(|error| error.to_string())?;
    let has_getter = |field: &str| class.methods.iter().any(|method| method.name.strip_prefix("get_") == Some(field));
    let columns = class
        .fields
        .iter()
        .filter(|field| !field.access_flags.contains(FieldAccessFlags::STATIC) && has_getter(&field.name));
    let field = |field: &cafebabe::FieldInfo| {
        let class = field.descriptor.to_string().trim_start_matches('L').trim_end_matches(';').replace('/', ".");
        Ok(RecordField { name: field.name.to_string(), class: class.parse()? })
    };
    let fields = columns.map(field).collect::<Result<Vec<_>, String>>()?;
    let not_sqoops = || "it is not a Sqoop record class".to_owned();
    if fields.is_empty() {
        return Err(not_sqoops());
    }
    let mut output = delimiters(&class, "__outputDelimiters").ok_or_else(not_sqoops)?;
    let mut input = delimiters(&class, "__inputDelimiters").ok_or_else(not_sqoops)?;
    // For each field in turn: `field == null ? "token" : ...`, and `text.equals("token")`.
    let written = code(&class, "toString0")
        .windows(2)
        .filter(|pair| matches!(pair[0].1, Opcode::Ifnonnull(_)))
        .filter_map(|pair| text(&pair[1].1));
    set_null_tokens(&mut output, &fields, written);
    let is_equals =
        |opcode: &Opcode| matches!(opcode, Opcode::Invokevirtual(method) if method.name_and_type.name == "equals");
    let read = code(&class, "__loadFromFields0")
        .windows(2)
        .filter(|pair| is_equals(&pair[1].1))
        .filter_map(|pair| text(&pair[0].1));
    set_null_tokens(&mut input, &fields, read);
    Ok(RecordClass { record: RecordName::default().with_class(name), fields, output, input })
}

fn code<'a>(class: &'a ClassFile<'a>, method: &str) -> &'a [(usize, Opcode<'a>)] {
    let mut attributes = class.methods.iter().filter(|found| found.name == method).flat_map(|found| &found.attributes);
    let opcodes = attributes.find_map(|attribute| {
        if let AttributeData::Code(code) = &attribute.data { code.bytecode.as_ref() } else { None }
    });
    opcodes.map_or(&[], |code| &code.opcodes)
}

fn constant<'a>(opcode: &'a Opcode) -> Option<&'a LiteralConstant<'a>> {
    if let Opcode::Ldc(Loadable::LiteralConstant(constant)) | Opcode::LdcW(Loadable::LiteralConstant(constant)) = opcode
    {
        Some(constant)
    } else {
        None
    }
}

fn text<'a>(opcode: &'a Opcode) -> Option<&'a str> {
    if let LiteralConstant::String(text) = constant(opcode)? { Some(text) } else { None }
}

fn number(opcode: &Opcode) -> Option<i32> {
    let small = [Opcode::Iconst0, Opcode::Iconst1, Opcode::Iconst2, Opcode::Iconst3, Opcode::Iconst4, Opcode::Iconst5];
    match (opcode, constant(opcode)) {
        (Opcode::Bipush(number), _) => Some((*number).into()),
        (Opcode::Sipush(number), _) => Some((*number).into()),
        (_, Some(LiteralConstant::Integer(number))) => Some(*number),
        _ => small
            .iter()
            .zip(0..)
            .find(|(small, _)| std::mem::discriminant(*small) == std::mem::discriminant(opcode))
            .map(|(_, number)| number),
    }
}

/// From `field = new DelimiterSet(field, record, encloser, escape, isRequired)`.
fn delimiters<'a>(class: &'a ClassFile<'a>, field: &str) -> Option<TextOptions> {
    let is_store = |opcode: &Opcode| matches!(opcode, Opcode::Putstatic(stored) if stored.name_and_type.name == field);
    let steps = code(class, "<clinit>").windows(7).find(|steps| is_store(&steps[6].1))?;
    let character = |index: usize| char::from_u32(number(&steps[index].1)?.try_into().ok()?);
    let [encloser, escape] = [character(2)?, character(3)?].map(|mark| Some(mark).filter(|mark| *mark != '\0'));
    let always_enclose = number(&steps[4].1)? == 1 && encloser.is_some();
    Some(TextOptions {
        field_delimiter: character(0)?,
        record_delimiter: character(1)?,
        encloser,
        escape,
        always_enclose,
        ..TextOptions::default()
    })
}

fn set_null_tokens<'a>(text: &mut TextOptions, fields: &[RecordField], tokens: impl Iterator<Item = &'a str>) {
    for (field, token) in fields.iter().zip(tokens) {
        token.clone_into(if field.class == JavaType::String {
            &mut text.null_string
        } else {
            &mut text.null_non_string
        });
    }
}
