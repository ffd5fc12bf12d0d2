//! Writing to the terminal. Users' text passes through `printable` on its way here.

use std::io::Write;

use comfy_table::{Table, presets::NOTHING};
use serde::Serialize;
use serde_json::Value;

use super::{Failure, args::Format};
use crate::model::{json, problem::printable};

/// Data, on stdout. A reader that has gone away, as `head` does, is no error.
pub fn print(text: impl AsRef<str>) -> Result<(), Failure> {
    match writeln!(std::io::stdout(), "{}", text.as_ref().trim_end_matches('\n')) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Progress and errors, on stderr.
pub fn note(text: &str) {
    // There is nowhere left to report a failure to.
    let _ = writeln!(std::io::stderr(), "{text}");
}

/// Prints `data` as `-o` asks. Only the table is each command's own.
pub fn emit<T: Serialize>(
    format: Format,
    data: T,
    as_table: impl FnOnce(T) -> Result<(), Failure>,
) -> Result<(), Failure> {
    match format {
        Format::Table => as_table(data),
        Format::Json => print(format!("{:#}", json(data))),
        Format::Yaml => print(yaml(&json(data))?),
    }
}

/// For a command whose table is just `rows`. Without any, `none` is noted in its place.
pub fn emit_rows(
    format: Format,
    data: impl Serialize,
    header: &[&str],
    rows: Vec<Vec<String>>,
    none: &str,
) -> Result<(), Failure> {
    emit(format, data, |_| {
        if rows.is_empty() {
            note(none);
            return Ok(());
        }
        print(table(header, rows))
    })
}

pub fn yaml(value: &Value) -> Result<String, String> {
    serde_saphyr::to_string(value).map_err(|error| error.to_string())
}

/// Aligned columns, under `header` unless that is empty.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(NOTHING).add_row_if(|_, _| !header.is_empty(), header);
    table.add_rows(rows.into_iter().map(|row| row.iter().map(|cell| printable(cell)).collect::<Vec<_>>()));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

/// A table row from anything that can be displayed.
macro_rules! row {
    ($($cell:expr),+ $(,)?) => { vec![$($cell.to_string()),+] };
}
pub(super) use row;

pub fn joined(items: impl IntoIterator<Item = impl ToString>) -> String {
    let text = items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    if text.is_empty() { "-".to_owned() } else { text }
}
