//! The agent's vCenter account, which the SOAP and the REST session both log in with.
//!
//! A refused password is not sent again for minutes, whoever asks, because that would lock the
//! account. The file is read for each login and the password is kept nowhere.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use tokio::{
    sync::{Mutex, MutexGuard},
    time::Instant,
};

use crate::{
    agent::provider::Fault,
    model::{digest, secret::Secret, source::read_text},
};

/// By default, vCenter locks an account after five failures in three minutes.
const AFTER_REFUSAL: Duration = Duration::from_secs(180);
/// Any other failure, which does not count against the account.
const AFTER_FAULT: Duration = Duration::from_secs(10);

pub struct Account {
    pub name: String,
    password_file: PathBuf,
    pause: Mutex<Option<Pause>>,
}

struct Pause {
    password_digest: String,
    until: Instant,
    fault: Fault,
}

/// The right to log in. There is one at a time.
pub struct Attempt<'a> {
    pub password: Secret,
    account: &'a Account,
    pause: MutexGuard<'a, Option<Pause>>,
}

impl Account {
    pub fn new(name: String, password_file: PathBuf) -> Result<Self, String> {
        read_password(&password_file)?;
        Ok(Self { name, password_file, pause: Mutex::default() })
    }

    pub async fn attempt(&self) -> Result<Attempt<'_>, Fault> {
        let pause = self.pause.lock().await;
        let password = read_password(&self.password_file).map_err(Fault::Refused)?;
        if password.expose().is_empty() {
            let (file, user) = (self.password_file.display(), &self.name);
            return Err(Fault::Refused(format!("{file} is empty; put the password of vCenter user {user} in it")));
        }
        let holds = |pause: &&Pause| pause.password_digest == digest(password.expose()) && Instant::now() < pause.until;
        if let Some(pause) = pause.as_ref().filter(holds) {
            return Err(pause.fault.clone());
        }
        Ok(Attempt { password, account: self, pause })
    }
}

impl Attempt<'_> {
    pub fn refused(self, host: &str) -> Fault {
        let (user, file) = (&self.account.name, self.account.password_file.display());
        let minutes = AFTER_REFUSAL.as_secs() / 60;
        let message = format!(
            "vCenter {host} refused the login of {user}; correct the password in {file}. The agent tries again when \
             that file changes, and otherwise every {minutes} minutes"
        );
        self.pause_for(AFTER_REFUSAL, Fault::Refused(message))
    }

    pub fn failed(self, fault: Fault) -> Fault {
        self.pause_for(AFTER_FAULT, fault)
    }

    fn pause_for(mut self, time: Duration, fault: Fault) -> Fault {
        let password_digest = digest(self.password.expose());
        *self.pause = Some(Pause { password_digest, until: Instant::now() + time, fault: fault.clone() });
        fault
    }
}

/// Only the line ending is dropped: a password may begin or end with a space.
fn read_password(file: &Path) -> Result<Secret, String> {
    let mut text = std::fs::File::open(file)
        .and_then(read_text)
        .map_err(|cause| format!("cannot read vCenter's password from {}: {cause}", file.display()))?;
    text.truncate(text.trim_end_matches(['\r', '\n']).len());
    Ok(text.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_refused_password_is_tried_again_after_three_minutes() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "old").unwrap();
        let account = Account::new("user".to_owned(), file.path().to_owned()).unwrap();
        account.attempt().await.unwrap().refused("vcenter");
        tokio::time::sleep(Duration::from_secs(179)).await;
        assert!(account.attempt().await.is_err());
        tokio::time::sleep(Duration::from_secs(2)).await;
        assert!(account.attempt().await.is_ok());
    }

    #[test]
    fn a_password_file_may_be_saved_on_windows() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for bytes in [&b" p<w "[..], b" p<w \n", b"\xef\xbb\xbf p<w \r\n", b"\xff\xfe \0p\0<\0w\0 \0\r\0\n\0"] {
            std::fs::write(&file, bytes).unwrap();
            assert_eq!(read_password(file.path()).unwrap().expose(), " p<w ");
        }
    }
}
