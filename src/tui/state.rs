//! What the TUI knows, and how an event changes it. Nothing here awaits or draws.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::pages::{self, Page};
use crate::model::{
    documents::Fractal,
    status::{DriftView, OfferView, SystemView},
};

pub(super) struct Estate {
    pub systems: Vec<SystemView>,
    pub fractals: Vec<Fractal>,
    pub offers: Vec<OfferView>,
    pub drift: Vec<DriftView>,
    pub read_at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum View {
    Systems,
    Catalogue,
    Drift,
}

impl View {
    pub const ALL: [Self; 3] = [Self::Systems, Self::Catalogue, Self::Drift];
}

#[derive(Clone, Copy)]
pub(super) enum Action {
    Show(View),
    Turn(isize),
    Move(isize),
    Open,
    Close,
    Quit,
}

pub(super) enum Event {
    Action(Action),
    Loaded(Estate),
    Lost(String),
}

#[derive(PartialEq)]
pub(super) enum Flow {
    Continue,
    Quit,
}

pub(super) struct State {
    pub server: String,
    pub view: View,
    pub estate: Option<Estate>,
    /// Why the server cannot be reached. The last picture stays on show.
    pub lost: Option<String>,
    /// By key, so that an update keeps the selection where it is.
    selected: BTreeMap<View, String>,
    /// While the detail fills the screen: how far it is scrolled.
    pub opened: Option<usize>,
}

impl State {
    pub fn new(server: String) -> Self {
        Self { server, view: View::Systems, estate: None, lost: None, selected: BTreeMap::new(), opened: None }
    }

    pub fn page(&self) -> Option<Page> {
        self.estate.as_ref().map(|estate| pages::page(estate, self.view, self.selected.get(&self.view)))
    }

    pub fn update(&mut self, event: Event) -> Flow {
        match event {
            Event::Action(Action::Quit) => return Flow::Quit,
            Event::Action(Action::Show(view)) => (self.view, self.opened) = (view, None),
            Event::Action(Action::Turn(by)) => {
                let next = (self.view as isize + by).rem_euclid(View::ALL.len() as isize);
                (self.view, self.opened) = (View::ALL[next as usize], None);
            }
            Event::Action(Action::Move(by)) => self.travel(by),
            Event::Action(Action::Open) => self.opened = Some(0),
            Event::Action(Action::Close) => self.opened = None,
            Event::Loaded(estate) => (self.estate, self.lost) = (Some(estate), None),
            Event::Lost(cause) => self.lost = Some(cause),
        }
        self.travel(0);
        Flow::Continue
    }

    /// Moves the selection or scrolls the detail, and pins the selection to its row's key.
    fn travel(&mut self, by: isize) {
        let Some(page) = self.page() else { return };
        let within = |from: usize, count: usize| from.saturating_add_signed(by).min(count.saturating_sub(1));
        let (row, opened) = match self.opened {
            Some(scroll) => (page.selected, Some(within(scroll, page.detail.len()))),
            None => (within(page.selected, page.rows.len()), None),
        };
        let key = page.rows.get(row).map(|row| row.key.clone());
        self.opened = opened.filter(|_| key.is_some());
        self.selected.extend(key.map(|key| (self.view, key)));
    }
}
