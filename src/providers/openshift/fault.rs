//! The API server's refusals and the network's failures, in plain words. Pure.

use std::error::Error as _;

use kube::{Error, client::AuthError, core::Status};

use crate::{agent::provider::Fault, model::problem::printable};

const LONGEST_QUOTE: usize = 600;

/// One request, as RBAC and people would name it.
pub struct Call {
    pub verb: &'static str,
    /// `deployments.apps`
    pub resource: String,
    /// `Deployment web-1f3a`, or the resource again if the call is about many.
    pub subject: String,
    /// What the request carries that an answer must not repeat to us.
    pub secrets: Vec<String>,
}

impl Call {
    fn writes(&self) -> bool {
        !matches!(self.verb, "get" | "list" | "watch")
    }
}

pub fn unreachable(server: &str, cause: &str) -> Fault {
    let fix = if cause.contains("certificate") {
        "check the certificate authority in the agent's kubeconfig, and this machine's clock"
    } else {
        "check that it runs, and DNS and the firewall between it and the agent"
    };
    Fault::Unreachable(format!("cannot reach the Kubernetes API server at {server}: {cause}; {fix}"))
}

pub fn from_error(error: &Error, call: &Call, server: &str) -> Fault {
    match error {
        Error::Api(status) => from_status(status, call, server),
        Error::Auth(_) => Fault::Refused(format!("the agent has no credentials for {server}: {}", cause(error))),
        _ => unreachable(server, &cause(error)),
    }
}

/// The innermost cause: the layers around it only name parts of the HTTP client.
pub fn cause(error: &Error) -> String {
    if let Error::Auth(AuthError::AuthExecRun { .. } | AuthError::AuthExecParse(_)) = error {
        return "the kubeconfig's credential plugin failed; run it by hand to see why".to_owned();
    }
    if let Error::Auth(cause) = error {
        return cause.to_string();
    }
    let innermost = std::iter::successors(error.source(), |&cause| cause.source()).last();
    quote(&innermost.map_or_else(|| error.to_string(), ToString::to_string))
}

fn from_status(status: &Status, call: &Call, server: &str) -> Fault {
    let Call { verb, subject, .. } = call;
    let message = quote(&call.secrets.iter().fold(status.message.clone(), |text, it| text.replace(it, "(hidden)")));
    let details = status.details.as_ref();
    let no_namespace = details.is_some_and(|details| {
        (status.code == 404 && details.kind == "namespaces" && call.resource != "namespaces")
            || details.causes.iter().any(|cause| cause.reason == "NamespaceTerminating")
    });
    match (status.code, denied_user(&message)) {
        _ if no_namespace => Fault::Refused(format!(
            "cannot create {subject}: its namespace was deleted, and the platform component has not restored it yet"
        )),
        (401, _) => Fault::Refused(format!(
            "the Kubernetes API server at {server} does not accept the agent's credentials; renew them in its kubeconfig"
        )),
        (403, Some((user, verb))) => forbidden(&format!("user `{user}`"), verb, &call.resource),
        // An apply that creates is authorised a second time, and older servers give no reason for that refusal.
        (403, None) if message.ends_with("is forbidden:") => forbidden("the agent's user", verb, &call.resource),
        (409, _) => Fault::Stale,
        // A 500 on a write is most often an admission webhook that is down, and reads still work.
        (code @ (400..=428 | 430..=500), _) if call.writes() || code == 403 => {
            Fault::Refused(format!("the cluster refused to {verb} {subject}: {message}"))
        }
        (code, _) => Fault::Unreachable(format!(
            "the Kubernetes API server at {server} could not {verb} {subject}: {message} (status {code})"
        )),
    }
}

/// The user and the verb in RBAC's `User "x" cannot list resource …`. Quotas and admission also answer 403.
fn denied_user(message: &str) -> Option<(&str, &str)> {
    let (user, rest) = message.split_once("User \"")?.1.split_once("\" cannot ")?;
    Some((user, rest.split(' ').next()?))
}

fn forbidden(user: &str, verb: &str, resource: &str) -> Fault {
    Fault::Refused(format!(
        "the cluster forbids {user} to {verb} {resource}; grant it `{verb}` on `{resource}` in all \
         namespaces, as the ClusterRole in docs/openshift.md does"
    ))
}

/// Someone else's text, made fit for one line of a status.
pub fn quote(text: &str) -> String {
    let line = printable(&text.split_whitespace().collect::<Vec<_>>().join(" "));
    match line.char_indices().nth(LONGEST_QUOTE) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(verb: &'static str, code: u16, message: &str) -> Fault {
        let call =
            Call { verb, resource: "secrets".into(), subject: "Secret db".into(), secrets: vec!["hunter2".into()] };
        from_status(&Status::failure(message, "").with_code(code), &call, "api:6443")
    }

    #[test]
    fn rbac_is_told_apart_from_other_refusals() {
        let rbac = r#"secrets is forbidden: User "bob" cannot list resource "secrets" in API group """#;
        assert_eq!(answer("list", 403, rbac), forbidden("user `bob`", "list", "secrets"));
        assert_eq!(
            answer("create", 403, "exceeded\nquota"),
            Fault::Refused("the cluster refused to create Secret db: exceeded quota".into())
        );
    }

    #[test]
    fn a_read_that_gets_no_real_answer_is_unreachable() {
        for code in [404, 410, 429, 500, 502, 503] {
            assert!(matches!(answer("get", code, "<html>"), Fault::Unreachable(_)), "{code}");
        }
        assert!(matches!(answer("patch", 503, ""), Fault::Unreachable(_)));
        assert_eq!(answer("patch", 409, ""), Fault::Stale);
    }

    #[test]
    fn a_webhook_cannot_echo_a_secret_into_a_status() {
        assert!(answer("patch", 400, "denied: hunter2 is weak").to_string().ends_with("denied: (hidden) is weak"));
    }
}
