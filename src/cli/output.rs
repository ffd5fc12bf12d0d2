//! Writing to the terminal. Users' text passes through `printable` on its way here.

use std::io::Write;

use comfy_table::{Table, presets::NOTHING};

use super::Failure;
use crate::model::problem::printable;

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
