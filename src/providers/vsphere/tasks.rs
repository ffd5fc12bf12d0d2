//! vCenter's tasks: how one is getting on, and which are running, whoever started them.

use std::time::Duration;

use super::{
    collector::{self, Object, Properties},
    error::{Error, MethodFault, Result},
    session::Session,
    vcenter::Vcenter,
    xml::{Element, MoRef},
};
use crate::{agent::provider::Fault, model::problem::printable};

const POLL: Duration = Duration::from_millis(250);
const MOST_POLLS: usize = 240;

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

/// Starts a task and waits for its end, where no component is there to follow it.
pub async fn carry_out(vcenter: &Vcenter, request: &Element, purpose: &str) -> Result<()> {
    let reply = vcenter.session.call(request).await.map_err(|error| vcenter.fault(purpose, error))?;
    let task = reply.reference_at("returnval").ok_or_else(|| Error::lacking("a task"))?;
    for _ in 0..MOST_POLLS {
        match get(&vcenter.session, &task).await?.map(|task| task.state) {
            Some(TaskState::Unfinished(_)) => tokio::time::sleep(POLL).await,
            Some(TaskState::Failed(fault)) => return Err(vcenter.fault(purpose, Error::Method(fault)).into()),
            Some(TaskState::Succeeded) | None => return Ok(()),
        }
    }
    Err(Fault::Unreachable(format!("cannot {purpose}: vCenter's task has not ended in a minute")).into())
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
