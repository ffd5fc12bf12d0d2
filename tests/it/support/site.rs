//! One install: a server on a free loopback port, used through the CLI as an operator would.

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde_json::Value;

use super::{eventually, port::Port, process::Process};

pub struct Site {
    pub server: Process,
    pub url: String,
    options: Vec<String>,
    directory: tempfile::TempDir,
    /// Kept for the server while it is down.
    _port: Port,
}

/// A finished command.
#[derive(Debug)]
pub struct Ran {
    pub success: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// Its stdout; it must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert!(self.success, "the command failed:\n{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// Its stderr; it must have failed.
    #[track_caller]
    pub fn refused(self) -> String {
        assert!(!self.success, "the command succeeded:\n{}{}", self.stdout, self.stderr);
        self.stderr
    }
}

/// The binary, in `directory`, with none of the caller's own settings.
pub fn fractald(directory: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fractald"));
    command.current_dir(directory).env_clear().env("HOME", directory).env("FRACTAL_CONFIG", "data/admin.yaml");
    command
}

pub fn run(command: &mut Command, stdin: &[u8]) -> Ran {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // A command that refuses early does not read all of its input.
    let _ = child.stdin.take().unwrap().write_all(stdin);
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { success: output.status.success(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

fn server(directory: &Path, address: &str, options: &[String]) -> Process {
    let mut command = fractald(directory);
    command.args(["server", "--data-dir", "data", "--listen", address]).args(options);
    Process::start(command, directory.join("server.log"))
}

impl Site {
    pub fn start() -> Self {
        Self::with_server_options(&[])
    }

    pub fn with_server_options(options: &[&str]) -> Self {
        let (directory, options) =
            (tempfile::tempdir().unwrap(), Vec::from_iter(options.iter().map(ToString::to_string)));
        let port = Port::reserve();
        let server = server(directory.path(), &format!("127.0.0.1:{}", port.number()), &options);
        Self { url: server.url(), server, options, directory, _port: port }
    }

    /// `kill -9` if it runs, then a start on the same port and data.
    pub fn restart_server(&mut self) {
        self.server.kill();
        self.server = self.spawn_server();
        eventually("the server answer", || self.cli("get groups"), |ran| ran.success);
    }

    /// A new process on the same port and data, once the last has ended.
    pub fn spawn_server(&self) -> Process {
        server(self.directory.path(), self.url.trim_start_matches("https://"), &self.options)
    }

    /// A file in the site's directory, where commands run.
    pub fn path(&self, file: &str) -> PathBuf {
        self.directory.path().join(file)
    }

    /// Writes the install's CA to a file.
    pub fn ca_file(&self) -> PathBuf {
        let admin: Value =
            serde_saphyr::from_str(&std::fs::read_to_string(self.path("data/admin.yaml")).unwrap()).unwrap();
        self.write("install-ca.pem", admin["ca"].as_str().unwrap());
        self.path("install-ca.pem")
    }

    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(file), content).unwrap();
    }

    /// `line` is split at spaces.
    pub fn cli(&self, line: &str) -> Ran {
        run(fractald(self.directory.path()).args(line.split_whitespace()), b"")
    }

    /// `fractald apply -f -` with more `flags`.
    pub fn try_apply(&self, documents: &str, flags: &str) -> Ran {
        run(
            fractald(self.directory.path()).args(["apply", "-f", "-"]).args(flags.split_whitespace()),
            documents.as_bytes(),
        )
    }

    #[track_caller]
    pub fn apply(&self, documents: &str) -> String {
        self.try_apply(documents, "").ok()
    }

    #[track_caller]
    pub fn apply_until_ready(&self, documents: &str) -> String {
        self.try_apply(documents, "--wait --timeout 90s").ok()
    }

    /// `fractald get WHAT -o json`.
    #[track_caller]
    pub fn get(&self, what: &str) -> Value {
        serde_json::from_str(&self.cli(&format!("get {what} -o json")).ok()).unwrap()
    }

    pub fn status(&self, system: &str) -> Value {
        self.get(&format!("system {system}"))["status"].take()
    }

    /// Returns the system's status once it has this phase.
    #[track_caller]
    pub fn wait_for_phase(&self, system: &str, phase: &str) -> Value {
        eventually(&format!("{system} {phase}"), || self.status(system), |status| status["phase"] == phase)
    }

    #[track_caller]
    pub fn wait_for_description(&self, system: &str, text: &str) -> String {
        eventually(text, || self.cli(&format!("describe system {system}")).ok(), |page| page.contains(text))
    }

    /// As in `web spec.replicas: wanted 2, found 5, repaired`, the newest first.
    pub fn drift(&self) -> Vec<String> {
        let line = |item: &Value| {
            let [component, field, wanted, found, state] = ["component", "field", "wanted", "found", "state"]
                .map(|key| item[key].as_str().map_or_else(|| item[key].to_string(), str::to_owned));
            format!("{component} {field}: wanted {wanted}, found {found}, {state}")
        };
        self.get("drift")["items"].as_array().unwrap().iter().map(line).collect()
    }

    #[track_caller]
    pub fn wait_for_drift(&self, line: &str) {
        eventually(line, || self.drift(), |lines| lines.iter().any(|found| found == line));
    }

    pub fn token(&self, environment: &str) -> String {
        self.cli(&format!("token create --environment {environment}")).ok().trim().to_owned()
    }

    /// Enrolls and starts an agent of an Environment that exists. `config` is the YAML after
    /// `server` and `identityDir`: the provider's section, and perhaps `resyncInterval`.
    pub fn agent(&self, environment: &str, config: &str) -> Process {
        self.agent_named(environment, &self.token(environment), config)
    }

    /// Its files are `NAME.yaml`, `NAME.log` and `identity-NAME/`.
    pub fn agent_named(&self, name: &str, token: &str, config: &str) -> Process {
        self.write(
            &format!("{name}.yaml"),
            format!("server: {}\nidentityDir: ./identity-{name}\n{config}\n", self.url),
        );
        let mut command = fractald(self.directory.path());
        command.args(["agent", "--config", &format!("{name}.yaml")]).env("FRACTAL_TOKEN", token);
        Process::start(command, self.path(&format!("{name}.log")))
    }

    /// Looks in the server's directory, in every log, and in everything that the API lists.
    #[track_caller]
    pub fn assert_nowhere(&self, secret: &str) {
        assert!(secret.len() >= 12, "too short to search for");
        let files =
            |directory: &str| std::fs::read_dir(self.path(directory)).unwrap().map(|entry| entry.unwrap().path());
        for file in files("data").chain(files(".").filter(|file| file.extension().is_some_and(|kind| kind == "log"))) {
            assert!(
                !String::from_utf8_lossy(&std::fs::read(&file).unwrap()).contains(secret),
                "the secret is in {}",
                file.display()
            );
        }
        for kind in ["systems", "fractals", "environments", "agents", "drift", "audit"] {
            assert!(!self.get(kind).to_string().contains(secret), "the secret is in `get {kind}`");
        }
    }
}
