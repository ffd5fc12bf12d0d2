//! State to a frame. All of users' text passes through `printable` here.

use jiff::Timestamp;
use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    style::{Style, Stylize},
    text::Line,
    widgets::{Block, Borders, Paragraph, Row, Table, TableState, Tabs, Wrap},
};

use super::{
    keys,
    pages::{Page, Tone},
    state::State,
};
use crate::model::{problem::printable, status::age};

const GAP: usize = 2;

pub(super) fn screen(frame: &mut Frame, state: &State, now: Timestamp) {
    let heights = [
        Constraint::Length(1),
        Constraint::Length(if state.lost.is_some() { 3 } else { 0 }),
        Constraint::Fill(1),
        Constraint::Length(1),
    ];
    let [top, banner, body, bottom] = frame.area().layout(&Layout::vertical(heights));
    let [tabs, server] = top.layout(&Layout::horizontal([Constraint::Length(42), Constraint::Fill(1)]));
    let titles = Tabs::new(["1 Live Systems", "2 Catalogue", "3 Drift"]).select(state.view as usize);
    frame.render_widget(titles.divider(" ").highlight_style(Style::new().reversed().bold()), tabs);
    frame.render_widget(Line::from(printable(&state.server)).right_aligned(), server);
    frame.render_widget(Line::from(keys::hints()).dim(), bottom);
    if let Some(cause) = &state.lost {
        let shown =
            state.estate.as_ref().map(|estate| format!(" This data is {} old.", age(Some(estate.read_at), now)));
        let text = format!("Reconnecting.{} ({})", shown.unwrap_or_default(), printable(cause));
        frame.render_widget(Paragraph::new(text).wrap(Wrap { trim: true }).style(style(Tone::Bad).bold()), banner);
    }
    let Some(page) = state.page() else { return frame.render_widget("Connecting...", body) };
    match state.opened {
        _ if page.rows.is_empty() => frame.render_widget(page.when_empty, body),
        Some(scroll) => detail(frame, &page, scroll, body),
        None => {
            let rows = u16::try_from(page.rows.len() + 2).unwrap_or(u16::MAX).min(body.height / 2);
            let [above, below] = body.layout(&Layout::vertical([Constraint::Length(rows), Constraint::Fill(1)]));
            table(frame, &page, above);
            detail(frame, &page, 0, below);
        }
    }
}

/// The terminal's own palette, which suits light and dark backgrounds.
fn style(tone: Tone) -> Style {
    match tone {
        Tone::Plain => Style::new(),
        Tone::Heading => Style::new().bold(),
        Tone::Good => Style::new().green(),
        Tone::Busy => Style::new().yellow(),
        Tone::Bad => Style::new().red(),
    }
}

fn table(frame: &mut Frame, page: &Page, area: Rect) {
    let natural = |(column, title): (usize, &&str)| {
        page.rows.iter().map(|row| row.cells[column].chars().count()).fold(title.len(), usize::max)
    };
    let natural: Vec<usize> = page.header.iter().enumerate().map(natural).collect();
    // Only the widest columns give way, so short ones such as the state stay whole.
    let fits = |cap: &usize| natural.iter().map(|width| width.min(cap) + GAP).sum::<usize>() <= area.width.into();
    let cap = (1..=area.width.into()).rev().find(fits).unwrap_or(1);
    let widths = natural.iter().map(|width| Constraint::Length(cap.min(*width) as u16));
    let rows =
        page.rows.iter().map(|row| Row::new(row.cells.iter().map(|cell| printable(cell))).style(style(row.tone)));
    let table =
        Table::new(rows, widths).header(Row::new(page.header.iter().copied()).bold()).column_spacing(GAP as u16);
    let table = table.highlight_symbol("> ").row_highlight_style(Style::new().reversed());
    frame.render_stateful_widget(table, area, &mut TableState::new().with_selected(page.selected));
}

fn detail(frame: &mut Frame, page: &Page, scroll: usize, area: Rect) {
    let lines = page.detail.iter().skip(scroll).map(|(tone, text)| Line::styled(printable(text), style(*tone)));
    let title = format!(" {} of {} ", page.selected + 1, page.rows.len());
    let block = Block::new().borders(Borders::TOP).title(title);
    frame.render_widget(Paragraph::new(Vec::from_iter(lines)).wrap(Wrap { trim: false }).block(block), area);
}
