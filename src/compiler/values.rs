//! Inputs and arguments: their JSON Schemas, and the values given for them.

use jsonschema::{PatternOptions, ValidationError, Validator, error::ValidationErrorKind, paths::LocationSegment};
use serde_json::Value;

use super::verdict;
use crate::model::{
    Object,
    fractal::Schemas,
    problem::{Path, Problem, choices},
    source::SourceFile,
};

const PLAIN_KEYWORDS: [&str; 25] = [
    "type",
    "title",
    "description",
    "examples",
    "default",
    "optional",
    "deprecated",
    "enum",
    "const",
    "format",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "pattern",
    "minItems",
    "maxItems",
    "uniqueItems",
    "minProperties",
    "maxProperties",
    "required",
    "dependentRequired",
];
const SCHEMA_KEYWORDS: [&str; 8] =
    ["items", "contains", "additionalProperties", "propertyNames", "not", "if", "then", "else"];
const SCHEMA_SET_KEYWORDS: [&str; 6] = ["properties", "patternProperties", "prefixItems", "allOf", "anyOf", "oneOf"];

/// Patterns run on the linear-time engine, so that none can stall the server.
fn validator(schema: &Object) -> Result<Validator, ValidationError<'static>> {
    let patterns = PatternOptions::regex().size_limit(1 << 20);
    jsonschema::options().with_pattern_options(patterns).should_validate_formats(true).build(&schema.clone().into())
}

fn place_of(error: &ValidationError, root: &Path) -> Path {
    error.instance_path().segments().fold(root.clone(), |path, segment| match segment {
        LocationSegment::Property(key) => path.key(key),
        LocationSegment::Index(index) => path.key(index),
    })
}

/// JSON Schema ignores a misspelt keyword, and with it a guardrail. `$ref` is not among the known
/// ones, which keeps validation linear in the schema's size.
fn check_keywords(schema: &Object, at: &Path, problems: &mut Vec<Problem>) {
    for (keyword, value) in schema {
        let at = at.key(keyword);
        let inner: Vec<(Path, &Value)> = match value {
            _ if PLAIN_KEYWORDS.contains(&keyword.as_str()) => continue,
            _ if SCHEMA_KEYWORDS.contains(&keyword.as_str()) => vec![(at, value)],
            _ if !SCHEMA_SET_KEYWORDS.contains(&keyword.as_str()) => {
                let known = PLAIN_KEYWORDS.iter().chain(&SCHEMA_KEYWORDS).chain(&SCHEMA_SET_KEYWORDS);
                problems.push(at.problem(format!("unknown schema keyword `{keyword}`; {}", choices(keyword, known))));
                continue;
            }
            Value::Object(named) => named.iter().map(|(name, schema)| (at.key(name), schema)).collect(),
            Value::Array(listed) => listed.iter().enumerate().map(|(index, schema)| (at.key(index), schema)).collect(),
            _ => continue,
        };
        for (at, schema) in inner {
            schema.as_object().into_iter().for_each(|schema| check_keywords(schema, &at, problems));
        }
    }
}

pub(super) fn check_schemas(schemas: &Schemas, at: &Path) -> Vec<Problem> {
    const TYPES: [&str; 7] = ["string", "integer", "number", "boolean", "object", "array", "null"];
    let mut problems = Vec::new();
    for (name, schema) in schemas {
        let (at, before) = (at.key(name), problems.len());
        check_keywords(schema, &at, &mut problems);
        if schema.get("optional").is_some_and(|flag| !flag.is_boolean()) {
            problems.push(at.key("optional").problem("`optional` must be `true` or `false`"));
        }
        if let Some(unknown) = schema.get("type").and_then(Value::as_str).filter(|name| !TYPES.contains(name)) {
            problems.push(at.key("type").problem(format!("unknown type `{unknown}`; {}", choices(unknown, TYPES))));
        }
        if problems.len() > before {
            continue;
        }
        match (validator(schema), schema.get("default")) {
            (Err(error), _) => {
                problems.push(place_of(&error, &at).problem(format!("`{name}` has an invalid schema: {error}")))
            }
            (Ok(validator), Some(default)) => {
                problems.extend(violations(
                    &validator,
                    default,
                    &format!("the default of `{name}`"),
                    &at.key("default"),
                ));
            }
            (Ok(_), None) => {}
        }
    }
    problems
}

fn violations(validator: &Validator, value: &Value, subject: &str, at: &Path) -> Vec<Problem> {
    let describe = |error: ValidationError| {
        let found = error.instance();
        let wants_text = matches!(error.kind(), ValidationErrorKind::Type { .. })
            && error.masked().to_string().ends_with("\"string\"");
        let cause = if wants_text && (found.is_number() || found.is_boolean()) {
            "it must be text, but YAML reads it as a number or boolean; put it in quotes".to_owned()
        } else if found.to_string().len() > 200 {
            error.masked_with("it").to_string()
        } else {
            error.to_string()
        };
        place_of(&error, at).problem(format!("{subject}: {cause}"))
    };
    validator.iter_errors(value).take(crate::model::limits::PROBLEMS).map(describe).collect()
}

/// Applies defaults, and takes a choice in another letter case as that choice.
fn settle(schema: &Object, value: &mut Value) {
    match value {
        Value::String(text) => {
            let options = schema.get("enum").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
            if let [only] = options.filter(|option| option.eq_ignore_ascii_case(text)).collect::<Vec<_>>()[..] {
                *text = only.to_owned();
            }
        }
        Value::Object(fields) => {
            for (name, inner) in schema.get("properties").and_then(Value::as_object).into_iter().flatten() {
                if let Some(default) = inner.get("default") {
                    fields.entry(name).or_insert_with(|| default.clone());
                }
                if let (Some(inner), Some(field)) = (inner.as_object(), fields.get_mut(name)) {
                    settle(inner, field);
                }
            }
        }
        Value::Array(items) => {
            if let Some(inner) = schema.get("items").and_then(Value::as_object) {
                items.iter_mut().for_each(|item| settle(inner, item));
            }
        }
        _ => {}
    }
}

/// The given values with defaults applied. `noun` is `input` or `argument`.
pub(super) fn resolve(schemas: &Schemas, given: &Object, noun: &str, at: &Path) -> Result<Object, Vec<Problem>> {
    let unknown = given.keys().filter(|name| !schemas.contains_key(*name)).take(crate::model::limits::PROBLEMS);
    let mut problems: Vec<Problem> = unknown
        .map(|name| at.key(name).problem(format!("unknown {noun} `{name}`; {}", choices(name, schemas.keys()))))
        .collect();
    let mut values = Object::new();
    for (name, schema) in schemas {
        let Some(mut value) = given.get(name).or(schema.get("default")).cloned() else {
            if schema.get("optional") != Some(&Value::Bool(true)) {
                problems.push(at.problem(format!("the {noun} `{name}` is required; add it")));
            }
            continue;
        };
        settle(schema, &mut value);
        if given.contains_key(name) {
            match validator(schema) {
                Ok(validator) => {
                    problems.extend(violations(&validator, &value, &format!("{noun} `{name}`"), &at.key(name)))
                }
                Err(error) => problems.push(at.problem(format!("`{name}` has an invalid schema: {error}"))),
            }
        }
        values.insert(name.clone(), value);
    }
    verdict(values, problems)
}

/// A command line has only text. Where a schema wants another type, the text is read as YAML.
pub fn coerce(schemas: &Schemas, mut given: Object) -> Object {
    for (name, value) in &mut given {
        let (Some(schema), Value::String(text)) = (schemas.get(name), &*value) else { continue };
        let is_text = schema.get("type").is_some_and(|kind| kind == "string");
        if is_text || validator(schema).is_ok_and(|validator| validator.is_valid(value)) {
            continue;
        }
        *value = SourceFile { name: name.clone(), text: text.clone() }.value().unwrap_or_else(|| value.clone());
    }
    given
}
