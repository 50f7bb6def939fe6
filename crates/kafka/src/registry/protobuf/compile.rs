//! From the registry's `.proto` texts to descriptors. No file is ever read from disk.

use std::collections::{BTreeMap, BTreeSet};

use prost_reflect::FileDescriptor;
use prost_reflect::prost_types::field_descriptor_proto::{Label, Type};
use prost_reflect::prost_types::{
    DescriptorProto, EnumDescriptorProto, FileDescriptorProto, MessageOptions, UninterpretedOption,
};
use protox::file::{File, FileResolver, GoogleFileResolver};

use super::builtin;
use crate::registry::client::Sources;
use crate::registry::{MOST_NAME_BYTES, too_long_a_name};

const ROOT: &str = "(schema)";

struct Files {
    texts: BTreeMap<String, String>,
    google: GoogleFileResolver,
}

/// The schema's file, and how message indexes count the messages in it.
pub fn compile(sources: &Sources) -> Result<(FileDescriptor, Vec<Declared>), String> {
    let texts = sources.references.iter().cloned().chain([(ROOT.to_owned(), sources.root.clone())]).collect();
    let mut compiler = protox::Compiler::with_file_resolver(Files { texts, google: GoogleFileResolver::new() });
    let pool = compiler.open_file(ROOT).map_err(|error| error.to_string())?.descriptor_pool();
    let written = File::from_source(ROOT, &sources.root).map_err(|error| error.to_string())?;
    let file = pool.get_file_by_name(ROOT).expect("it has just been compiled");
    Ok((file, declared(&written.file_descriptor_proto().message_type)))
}

/// A message that the text spells out. The entry type that a `map<>` field implies is not one.
pub struct Declared {
    /// Its place among all messages of its parent.
    pub place: usize,
    pub nested: Vec<Declared>,
}

fn declared(messages: &[DescriptorProto]) -> Vec<Declared> {
    let written = messages.iter().enumerate().filter(|(_, it)| !it.options.as_ref().is_some_and(|it| it.map_entry()));
    written.map(|(place, message)| Declared { place, nested: declared(&message.nested_type) }).collect()
}

impl FileResolver for Files {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        self.google.open_file(name).or_else(|absent| {
            let text = self.texts.get(name).cloned().or_else(|| builtin::source(name)).ok_or(absent)?;
            let mut file = File::from_source(name, &text)?.into();
            self.simplify(&mut file).map_err(protox::Error::new)?;
            Ok(file.into())
        })
    }
}

impl Files {
    fn has(&self, name: &str) -> bool {
        self.texts.contains_key(name)
            || builtin::source(name).is_some()
            || prost_reflect::DescriptorPool::global().get_file_by_name(name).is_some()
    }

    /// Keeps what reading needs. Options often come from files that the registry does not hold.
    fn simplify(&self, file: &mut FileDescriptorProto) -> Result<(), String> {
        let imports: BTreeSet<_> = file.dependency.drain(..).filter(|name| self.has(name)).collect();
        file.public_dependency = (0..).take(imports.len()).collect();
        file.dependency = imports.into_iter().collect();
        (file.options, file.source_code_info) = (None, None);
        (file.service, file.extension, file.weak_dependency) = Default::default();
        let scope = file.package().len();
        simplify_types(&mut file.message_type, &mut file.enum_type, scope)
    }
}

/// `scope` is the length of the name that they lie in, which each of their parts will repeat.
fn simplify_types(
    messages: &mut [DescriptorProto],
    enums: &mut [EnumDescriptorProto],
    scope: usize,
) -> Result<(), String> {
    if scope > MOST_NAME_BYTES {
        return Err(too_long_a_name());
    }
    for enumeration in enums {
        enumeration.value.iter_mut().for_each(|value| value.options = None);
        enumeration.options.iter_mut().for_each(|it| it.uninterpreted_option.retain(|it| is_set(it, "allow_alias")));
    }
    for message in messages {
        // The registry spells a map out as a nested message with this option, if it got the schema from generated code.
        let options = message.options.take().unwrap_or_default();
        if options.map_entry() || options.uninterpreted_option.iter().any(|it| is_set(it, "map_entry")) {
            message.options = is_entry(message).then(|| MessageOptions { map_entry: Some(true), ..Default::default() });
        }
        message.extension.clear();
        message.extension_range.clear();
        message.field.iter_mut().for_each(|field| field.options = None);
        message.oneof_decl.iter_mut().for_each(|oneof| oneof.options = None);
        let scope = scope + 1 + message.name().len();
        simplify_types(&mut message.nested_type, &mut message.enum_type, scope)?;
    }
    Ok(())
}

fn is_set(option: &UninterpretedOption, name: &str) -> bool {
    matches!(&*option.name, [only] if only.name_part == name) && option.identifier_value() == "true"
}

/// The decoder trusts a map's entries to have this shape, and panics on any other.
fn is_entry(message: &DescriptorProto) -> bool {
    let [key, value] = &*message.field else { return false };
    let is_key =
        key.r#type.is_some() && !matches!(key.r#type(), Type::Double | Type::Float | Type::Bytes | Type::Group);
    is_key && [key, value].map(|field| (field.number(), field.label() == Label::Repeated)) == [(1, false), (2, false)]
}
