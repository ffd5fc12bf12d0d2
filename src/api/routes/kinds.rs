//! Listing, reading, writing and deleting, for each kind. One handler serves them all.

use axum::{
    Json,
    extract::{Path, Query, State},
    http::{
        Method, StatusCode,
        header::{CACHE_CONTROL, ETAG},
    },
    response::{IntoResponse, Response},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Caller, Reply, Routes, Shared, conditions::Once};
use crate::{
    api::openapi::{Answer, Argument, Operation, Part},
    control::Change,
    model::{
        access::{ServiceAccountView, TeamView, UserView},
        alert::AlertRuleView,
        api::{Apply, Kind, Options, Outcome, Reason, Refusal},
        approval::Approval,
        conditions::{self, Conditions},
        documents::{
            AlertRule, Environment, Fractal, LiveSystem, Manifest, OfferDocument, Policy, ResourceGroup,
            ServiceAccount, Team, User,
        },
        drift::PauseView,
        page::{ListQuery, Page},
        rollout::Rollout,
        source::SourceFile,
        status::{AgentView, DriftView, EnvironmentView, FractalView, GroupView, OfferView, PolicyView, SystemView},
    },
};

pub(super) fn add(mut routes: Routes) -> Routes {
    for path in ["/api/v1/{kind}/{name}", "/api/v1/{kind}/{group}/{name}"] {
        routes = routes.reading(&[], Method::GET, path, read).route(Method::PUT, path, put).reading(
            &[Some(Part::Query), Some(Part::Conditions)],
            Method::DELETE,
            path,
            delete,
        );
    }
    routes
        .route(Method::GET, "/api/v1/{kind}", list)
        // The router would otherwise know this path only for creating.
        .route(Method::GET, "/api/v1/livesystems", |shared, caller, query| {
            list(shared, caller, Path(Kind::LiveSystem.to_string()), query)
        })
        .about("Live Systems")
        .documents::<LiveSystem, SystemView>("LiveSystems")
        .about("Catalogue")
        .documents::<Fractal, FractalView>("Fractals")
        .documents::<OfferDocument, OfferView>("Offers")
        .about("Drift and debt")
        .listed::<DriftView>(Kind::Drift, "Drift")
        .listed::<PauseView>(Kind::Pause, "Pauses")
        .about("Rollouts and approvals")
        .readable::<Rollout>(Kind::Rollout, "Rollouts")
        .readable::<Approval>(Kind::Approval, "Approvals")
        .about("Governance")
        .documents::<ResourceGroup, GroupView>("ResourceGroups")
        .documents::<Policy, PolicyView>("Policies")
        .about("Environments")
        .documents::<Environment, EnvironmentView>("Environments")
        .readable::<AgentView>(Kind::Agent, "Agents")
        .deletable(Kind::Agent)
        .about("Access")
        .documents::<User, UserView>("Users")
        .documents::<Team, TeamView>("Teams")
        .documents::<ServiceAccount, ServiceAccountView>("ServiceAccounts")
        .about("Integrations")
        .documents::<AlertRule, AlertRuleView>("AlertRules")
}

impl Routes {
    fn listed<View: JsonSchema>(self, kind: Kind, plural: &str) -> Self {
        let (path, summary) = (format!("/api/v1/{}", kind.plural()), format!("List the {plural} that you see"));
        self.describe(Method::GET, path, format!("list{plural}"), summary, |operation| {
            operation.query::<ListQuery>().reply::<Page<View>>("200", "A page");
        })
    }

    fn readable<View: JsonSchema>(self, kind: Kind, plural: &str) -> Self {
        self.listed::<View>(kind, plural).of_one(Method::GET, kind, "Get", |operation| {
            operation.header("If-None-Match", "An earlier `ETag`. If it still holds, the answer is 304.");
            operation.reply::<View>("200", "It, as it is now").reply_without_body("304", "It has not changed");
            operation.reply_header("200", "ETag", "For `If-None-Match`, and for `If-Match` in a change.");
        })
    }

    fn deletable(self, kind: Kind) -> Self {
        self.of_one(Method::DELETE, kind, "Delete", describe_change)
    }

    fn documents<Document: Manifest + JsonSchema, View: JsonSchema>(self, plural: &str) -> Self {
        let kind = Document::KIND.into();
        self.readable::<View>(kind, plural).deletable(kind).of_one(Method::PUT, kind, "Put", |operation| {
            describe_change(operation.body::<Document>(true));
            operation.header("If-None-Match", "With `*`, the answer is 412 if it exists.");
        })
    }

    fn of_one(self, method: Method, kind: Kind, verb: &str, describe: fn(&mut Operation)) -> Self {
        let path = format!("/api/v1/{}{}/{{name}}", kind.plural(), if kind.is_grouped() { "/{group}" } else { "" });
        let action = if method == Method::PUT { "Create or change" } else { verb };
        self.describe(method, path, format!("{}{kind}", verb.to_lowercase()), format!("{action} one {kind}"), describe)
    }
}

fn describe_change(operation: &mut Operation) {
    <Conditions as Argument>::describe(operation.query::<OptionsQuery>());
    <Once<Outcome> as Answer>::describe(operation);
}

#[derive(Deserialize)]
struct Target {
    kind: String,
    group: Option<String>,
    name: String,
}

impl Target {
    /// With its full name.
    fn parse(&self) -> Result<(Kind, String), Refusal> {
        match (kind_of(&self.kind)?, &self.group) {
            (kind, Some(group)) => Ok((kind, format!("{group}/{}", self.name))),
            (kind, None) if kind.is_grouped() => {
                Err(Reason::NotFound.because(format!("a {kind} is named with its group; write `GROUP/{}`", self.name)))
            }
            (kind, None) => Ok((kind, self.name.clone())),
        }
    }
}

fn kind_of(text: &str) -> Result<Kind, Refusal> {
    text.parse().map_err(|cause: String| Reason::NotFound.because(cause))
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, rename_all = "camelCase")]
struct OptionsQuery {
    /// Say what would change, and change nothing.
    dry_run: bool,
    /// Protected components that this one change may destroy, separated by commas.
    confirm: String,
    /// Why, for the history and for approvers.
    reason: String,
}

impl From<OptionsQuery> for Options {
    fn from(OptionsQuery { dry_run, confirm, reason }: OptionsQuery) -> Self {
        Self { dry_run, confirm: confirm.split_terminator(',').map(str::to_owned).collect(), reason }
    }
}

async fn list(
    shared: State<Shared>,
    caller: Caller,
    kind: Path<String>,
    query: Query<ListQuery>,
) -> Reply<Page<Box<RawValue>>> {
    shared.control.page(&caller, kind_of(&kind)?, &query).await.map(Json)
}

async fn read(
    shared: State<Shared>,
    caller: Caller,
    target: Path<Target>,
    conditions: Conditions,
) -> Result<Response, Refusal> {
    let (kind, name) = target.parse()?;
    let view = shared.control.get(&caller, kind, &name).await?;
    let tag = conditions::tag(&view);
    let headers = [(ETAG, format!("\"{tag}\"")), (CACHE_CONTROL, "private, no-cache".to_owned())];
    Ok(if conditions.expected.if_none_match.is_some_and(|tags| tags.include(&tag)) {
        (StatusCode::NOT_MODIFIED, headers).into_response()
    } else {
        (headers, Json(view)).into_response()
    })
}

/// The body stays text, so that errors can name its lines.
async fn put(
    shared: State<Shared>,
    caller: Caller,
    target: Path<Target>,
    Query(options): Query<OptionsQuery>,
    conditions: Conditions,
    text: String,
) -> Result<Once<Outcome>, Refusal> {
    let request = Apply { files: vec![SourceFile { name: "body".to_owned(), text }], options: options.into() };
    let (kind, name) = target.parse()?;
    shared.control.change(&caller, Change::Put(kind, &name, &request), &conditions).await.map(Once::first)
}

async fn delete(
    shared: State<Shared>,
    caller: Caller,
    target: Path<Target>,
    Query(options): Query<OptionsQuery>,
    conditions: Conditions,
) -> Result<Once<Outcome>, Refusal> {
    let ((kind, name), options) = (target.parse()?, options.into());
    shared.control.change(&caller, Change::Delete(kind, &name, &options), &conditions).await.map(Once::first)
}
