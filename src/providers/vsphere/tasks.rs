//! vCenter's tasks: how one is getting on, and which are running, whoever started them.

use super::{
    collector::{self, Object, Properties},
    error::{MethodFault, Result},
    session::Session,
    xml::{Element, MoRef},
};
use crate::model::problem::printable;

/// Not `info` itself, whose `result` can be large.
const PROPERTIES: Properties = &[(
    "Task",
    &[
        "info.state",
        "info.progress",
        "info.error",
        "info.entity",
        "info.descriptionId",
        "info.reason",
        "info.eventChainId",
    ],
)];

pub struct Task {
    pub reference: MoRef,
    pub entity: Option<MoRef>,
    /// Such as `VirtualMachine.clone`.
    pub operation: String,
    /// Empty for vCenter's own tasks.
    pub user: String,
    pub event_chain: Option<i32>,
    pub state: TaskState,
}

pub enum TaskState {
    /// With its progress in words.
    Unfinished(String),
    Succeeded,
    Failed(MethodFault),
}

impl Task {
    pub(super) fn parse(object: &Object) -> Result<Self> {
        let info = object.whole()?;
        let state = match (info.text_at("info.state"), info.value_at::<u8>("info.progress")) {
            ("success", _) => TaskState::Succeeded,
            ("error", _) => TaskState::Failed(MethodFault::localized(info.at("info.error").unwrap_or(info))),
            ("running", Some(percent)) => TaskState::Unfinished(format!("{percent}%")),
            (state, _) => TaskState::Unfinished(printable(state)),
        };
        Ok(Self {
            reference: object.reference.clone(),
            entity: info.reference_at("info.entity"),
            operation: info.text_at("info.descriptionId").to_owned(),
            user: info.text_at("info.reason/userName").to_owned(),
            event_chain: info.value_at("info.eventChainId").filter(|chain| *chain > 0),
            state,
        })
    }

    pub fn is_on(&self, entity: &MoRef) -> bool {
        self.entity.as_ref() == Some(entity)
    }

    pub fn is_by(&self, user: &str) -> bool {
        self.user.eq_ignore_ascii_case(user)
    }

    pub fn progress(&self) -> &str {
        if let TaskState::Unfinished(progress) = &self.state { progress } else { "finished" }
    }

    /// Why a component waits for it. `subject` is what the task works on.
    pub fn waiting(&self, subject: &str) -> String {
        printable(&format!("waiting for vCenter's task {} on {subject} ({})", self.operation, self.progress()))
    }
}

/// `None` once vCenter has forgotten it: minutes after its end, or on a restart.
pub async fn get(session: &Session, task: &MoRef) -> Result<Option<Task>> {
    Ok(read(session, collector::object(task)).await?.pop())
}

/// Every queued or running task on anything that the account can see.
///
/// Read these before the resource: a task that ends in between then shows in one or the other.
pub async fn unfinished(session: &Session) -> Result<Vec<Task>> {
    let recent = collector::listed_by(&session.login().await?.services.tasks, "recentTask");
    let mut tasks = read(session, recent).await?;
    tasks.retain(|task| matches!(task.state, TaskState::Unfinished(_)));
    Ok(tasks)
}

async fn read(session: &Session, objects: Element) -> Result<Vec<Task>> {
    let found = collector::retrieve(session, PROPERTIES, vec![objects]).await?;
    found.iter().filter(|object| object.reference.kind == "Task").map(Task::parse).collect()
}
