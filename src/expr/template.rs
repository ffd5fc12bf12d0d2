//! `${…}` inside the strings of a document.

use serde_json::Value;

use super::{Budget, Expression, Scope};
use crate::model::problem::{Path, Problem};

enum Piece {
    Text(String),
    Expression(Expression),
}

fn split(mut rest: &str, budget: &mut Budget) -> Result<Vec<Piece>, String> {
    let mut pieces = Vec::new();
    while let Some((text, after)) = rest.split_once("${") {
        if let Some(text) = text.strip_suffix('$') {
            pieces.push(Piece::Text(format!("{text}${{")));
            rest = after;
            continue;
        }
        if !text.is_empty() {
            pieces.push(Piece::Text(text.to_owned()));
        }
        let end = closing_brace(after).ok_or("`${` is never closed; add `}`, or write `$${` for the text itself")?;
        pieces.push(Piece::Expression(Expression::parse(&after[..end], budget)?));
        rest = &after[end + 1..];
    }
    if !rest.is_empty() {
        pieces.push(Piece::Text(rest.to_owned()));
    }
    Ok(pieces)
}

/// Braces in CEL's own maps and strings do not end an expression.
fn closing_brace(text: &str) -> Option<usize> {
    let (mut depth, mut quote, mut escaped) = (0usize, None, false);
    for (at, c) in text.char_indices() {
        match (quote, c) {
            _ if escaped => escaped = false,
            (Some(_), '\\') => escaped = true,
            (Some(open), _) if open == c => quote = None,
            (None, '"' | '\'') => quote = Some(c),
            (None, '{') => depth += 1,
            (None, '}') if depth == 0 => return Some(at),
            (None, '}') => depth -= 1,
            _ => {}
        }
    }
    None
}

/// Rebuilds `value` with each string replaced. A key whose string becomes `null` is left out.
fn map_strings(value: &Value, at: &Path, each: &mut impl FnMut(&str, &Path) -> Value) -> Value {
    match value {
        Value::String(text) if text.contains("${") => each(text, at),
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, item)| map_strings(item, &at.key(index), each)).collect()
        }
        Value::Object(fields) => fields
            .iter()
            .map(|(key, field)| (key, field, map_strings(field, &at.key(key), each)))
            .filter(|(_, written, result)| written.is_null() || !result.is_null())
            .map(|(key, _, result)| (key.clone(), result))
            .collect(),
        other => other.clone(),
    }
}

/// Every expression in `value`, or why it cannot be parsed, with its place.
pub fn expressions(value: &Value, at: &Path, budget: &mut Budget) -> Vec<(Path, Result<Expression, String>)> {
    let mut found = Vec::new();
    map_strings(value, at, &mut |text, at| {
        if !budget.is_spent() {
            match split(text, budget) {
                Ok(pieces) => found.extend(pieces.into_iter().filter_map(|piece| match piece {
                    Piece::Expression(expression) => Some((at.clone(), Ok(expression))),
                    Piece::Text(_) => None,
                })),
                Err(cause) => found.push((at.clone(), Err(cause))),
            }
        }
        Value::Null
    });
    found
}

/// The variables that `value`'s expressions use.
pub fn references(value: &Value) -> Vec<Path> {
    let parsed = expressions(value, &Path::default(), &mut Budget::default());
    parsed.into_iter().filter_map(|(_, parsed)| parsed.ok()).flat_map(|expression| expression.references()).collect()
}

/// The variable that `value` stands for, if it is one expression that only names one.
pub fn sole_reference(value: &Value) -> Option<Path> {
    match &split(value.as_str()?, &mut Budget::default()).ok()?[..] {
        [Piece::Expression(only)] => super::references::static_path(&only.tree),
        _ => None,
    }
}

/// `value` with its expressions evaluated. Paths are relative to it.
pub fn render(value: &Value, scope: &Scope, budget: &mut Budget) -> Result<Value, Vec<Problem>> {
    let mut problems = Vec::new();
    let rendered = map_strings(value, &Path::default(), &mut |text, at| {
        interpolate(text, scope, budget).unwrap_or_else(|cause| {
            if problems.is_empty() || !budget.is_spent() {
                problems.push(at.problem(cause));
            }
            Value::Null
        })
    });
    if problems.is_empty() { Ok(rendered) } else { Err(problems) }
}

fn interpolate(text: &str, scope: &Scope, budget: &mut Budget) -> Result<Value, String> {
    let pieces = split(text, budget)?;
    if let [Piece::Expression(only)] = &pieces[..] {
        return only.evaluate(scope, budget);
    }
    let mut result = String::new();
    for piece in pieces {
        match piece {
            Piece::Text(text) => result += &text,
            Piece::Expression(expression) => match expression.evaluate(scope, budget)? {
                Value::String(text) => result += &text,
                scalar @ (Value::Number(_) | Value::Bool(_)) => result += &scalar.to_string(),
                Value::Null => {
                    return Err(format!("`{}` has no value, so it cannot stand within text", expression.text));
                }
                _ => {
                    return Err(format!(
                        "`{}` is a list or a mapping; within text only strings, numbers and booleans may stand",
                        expression.text
                    ));
                }
            },
        }
    }
    Ok(result.into())
}
