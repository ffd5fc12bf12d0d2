//! The terminal UI. State, update and drawing are separate, and only this file touches the terminal.
//!
//! Keys and the server's answers arrive in one order, and a frame is drawn only after one of them.

mod draw;
mod feed;
mod keys;
mod pages;
mod state;

use std::io::{self, IsTerminal};

use crossterm::event::{Event as Input, EventStream, KeyEventKind};
use futures::StreamExt;
use jiff::Timestamp;
use ratatui::DefaultTerminal;
use tokio_util::sync::CancellationToken;

use self::state::{Event, Flow, State};
use crate::client::Client;

/// Runs until the user quits or `stop`. The terminal is restored in either case, and on a panic.
pub async fn run(client: Client, stop: CancellationToken) -> io::Result<()> {
    if !io::stdout().is_terminal() {
        return Err(io::Error::other("`fractald tui` needs a terminal; in a script, use `fractald get`"));
    }
    let mut terminal = ratatui::try_init()?;
    let outcome = stop.run_until_cancelled(interact(&mut terminal, client)).await;
    ratatui::try_restore()?;
    outcome.unwrap_or(Ok(()))
}

async fn interact(terminal: &mut DefaultTerminal, client: Client) -> io::Result<()> {
    let mut state = State::new(client.server().to_string());
    let (mut inputs, mut updates) = (EventStream::new(), Box::pin(feed::updates(client)));
    loop {
        terminal.draw(|frame| draw::screen(frame, &state, Timestamp::now()))?;
        let event = tokio::select! {
            input = inputs.next() => match input.transpose()? {
                Some(Input::Key(key)) if key.kind != KeyEventKind::Release => keys::action(key).map(Event::Action),
                Some(_) => None,
                None => return Ok(()),
            },
            update = updates.next() => update,
        };
        if event.is_some_and(|event| state.update(event) == Flow::Quit) {
            return Ok(());
        }
    }
}

#[cfg(test)]
mod tests;
